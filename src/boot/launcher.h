/* What boot.c needs of whoever started the process. Each way of reaching a launcher fills one of these tables. */
#pragma once

#include "boot/boot.h"

/* Replaces the variable that led to the launcher, which tells this process's children that its rank is not theirs.
 * Replacing a variable, unlike adding or removing one, does not disturb a getenv on another thread. */
#define LAUNCHER_TAKEN "-2"

/* All but the last three may be NULL. Those are as in boot.h. */
struct launcher {
    bool is_mpiexec;    /* it publishes the keys of pmi.h, and lets the output drain after an abort */
    bool starts_thread; /* whenever it connects */
    bool needs_archive; /* see farewell.h */
    /* Sets what is known of the job's program and universe, and gives ranks that share a node the same number.
     * A launcher that cannot tell sets nodes[0] to -1. */
    int (*describe)(int nodes[]);
    /* Failing that, a rank's host name; without this, the ranks exchange their own. */
    int (*host)(int rank, char name[BOOT_VALUE_LIMIT]);
    int (*announce)(bool is_open); /* whenever MPI opens or closes */
    int (*settle)(void);           /* as boot_settle */
    void (*leave)(void);           /* at exit */
    void (*abort)(int status);     /* the process exits when this returns */
    int (*put)(const char *key, const char *value);
    int (*fence)(void);
    int (*get)(int rank, const char *key, char value[BOOT_VALUE_LIMIT]);
};

#define LAUNCHER_NO_VALUE "rank %d published no usable \"%s\". Run the same version of Godwit on all ranks."

/* For abort.c, which calls it before and after flushing the output. */
void launcher_abort(int status, bool has_flushed);

/* These set the job's rank and size. */
int pmi_attach(const struct launcher **launcher);

/* Whether PMI_FD still names a socket. */
bool pmi_socket_is_open(void);

/* Gives Godwit's mpiexec a copy of the socket of inquiry.h. False under any other launcher. */
bool pmi_hand_over(int socket);

/* The entry of the PMIx module, which sees none of the library's symbols and so is handed `job` and error_explain. */
typedef int pmix_attach(const struct launcher **launcher, struct job *job, void (*explain)(const char *format, ...));

/* -1 unless the environment variable holds a count. */
int variable_number(const char *name);
