/* Settings. One table, in settings.c, declares each and drives parsing, godwit-info and the docs. */
#pragma once

#include "base/compiler.h"

enum progress_mode { PROGRESS_INDEPENDENT, PROGRESS_MANUAL, PROGRESS_OFFLOAD };
enum transport_choice { TRANSPORT_AUTO, TRANSPORT_SHM, TRANSPORT_TCP, TRANSPORT_OFI };
enum rdma_mode { RDMA_AUTO, RDMA_RC, RDMA_UD };
enum matching_mode { MATCHING_LIBRARY, MATCHING_FABRIC };
enum link_failure { LINK_FAILURE_ABORT, LINK_FAILURE_RETURN };
enum neighbor_mode { NEIGHBOR_PLANNED, NEIGHBOR_DIRECT };
#define INITIAL_ERRHANDLERS "mpi_errors_are_fatal, mpi_errors_abort, mpi_errors_return"
enum initial_errhandler { INITIAL_FATAL, INITIAL_ABORT, INITIAL_RETURN };
enum { EAGER_LIMIT_MOST = 32 << 10 };
enum { SETTING_ON, SETTING_OFF };
enum { SETTING_AUTO = -1 };

struct settings {
    int64_t transport; /* a bit for each enum transport_choice */
    const char *interfaces, *ports;
    int64_t rdma, matching; /* an enum rdma_mode, and an enum matching_mode */
    int64_t rc_limit;
    const char *ofi_provider;                    /* NULL for auto */
    int64_t header_cache, coalesce, single_copy; /* SETTING_ON or SETTING_OFF */
    int64_t progress;                            /* an enum progress_mode */
    int64_t offload_cpu;                         /* a CPU number or SETTING_AUTO */
    int64_t eager_limit, unexpected_limit;
    int64_t link_timeout;   /* in seconds */
    int64_t link_failure;   /* an enum link_failure */
    int64_t grace_period;   /* in seconds */
    int64_t neighbor;       /* an enum neighbor_mode */
    const char *algorithms; /* NULL when unset, like every text */
    const char *thresholds, *stats;
    int64_t connect_timeout; /* in seconds */
    const char *name_folder;
    int64_t initial_errhandler;
    const char *c_compiler, *cxx_compiler, *fortran_compiler;
};

extern struct settings settings;

static inline bool setting_allows(enum transport_choice choice)
{
    return settings.transport & (1 << TRANSPORT_AUTO | 1 << choice);
}

enum setting_kind { SETTING_CHOICE, SETTING_CHOICES, SETTING_NUMBER, SETTING_TEXT };

struct setting {
    const char *name;
    enum setting_kind kind;
    void *value;         /* its field of `settings` */
    const char *initial; /* the default, as a user would write it; "" for an unset text */
    const char *values;  /* for choices, "a, b, c" in the order of their numbers; otherwise a description */
    int64_t least, most; /* for a number; SETTING_AUTO as `least` admits "auto" */
    const char *help;
};

/* Ends with a NULL name. */
extern const struct setting setting_table[];

/* Fills `settings` from the environment. A bad value is ERR_ARG, and the explanation lists the good ones. */
int settings_load(void);

/* It works before the settings are loaded, and gives the default for a bad value. */
enum initial_errhandler setting_initial_errhandler(void);

/* Finds a name, in any case, in a list like "a, b, c". */
bool choice_find(const char *choices, const char *name, int64_t *number);

enum { CHOICE_LIMIT = 32, SETTING_TEXT_LIMIT = 4096 };

/* Copies one name from a list like "a, b, c". False if the list has none of that number. */
bool choice_name(const char *choices, int64_t number, char name[static CHOICE_LIMIT]);

/* Writes a value, in the form of the setting's field, as a user would. A long text is cut short. */
void setting_spell(const struct setting *setting, const void *value, char text[static SETTING_TEXT_LIMIT]);

/* Sets it in the environment too, where later loads will find it. False, and no change, if the value is bad. */
bool setting_change(const struct setting *setting, const char *text);

/* Reports each GODWIT_* variable that is no setting, with the nearest name that is. */
void settings_warn_of_unknown(void);
