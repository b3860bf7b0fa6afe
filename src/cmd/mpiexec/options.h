/* What the command line asks for. */
#pragma once

#include "cmd/mpiexec/hostfile.h"
#include "cmd/mpiexec/launchers.h"
#include "cmd/swap.h"

enum { STATUS_USAGE = 2, STATUS_TIMEOUT = 124, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL = 128 };

struct variables {
    char **items; /* "NAME=VALUE" */
    int count;
};

struct program {
    char **arguments;   /* ends with NULL */
    int ranks;          /* 0 until placement, if the command line gave no number */
    int words;          /* how many of the first arguments a ":" does not end */
    const char *folder; /* NULL for mpiexec's own */
    const char *hostfile;
    struct host_list hosts, hostfile_hosts;
    bool runs_here;
    struct variables variables;
    struct swap swap; /* its `abi` is NULL if the program needs none */
};

struct options {
    struct program *programs;
    int program_count;
    struct variables variables; /* for all programs */
    const char *bind_to, *abi;  /* NULL if not given */
    bool report_bindings, tag_output, aborts_on_deadlock, shows_stats;
    double timeout; /* in seconds; 0 for none */

    enum { MAP_BY_SLOT, MAP_BY_NODE, MAP_BY_LINE } map_by;
    int per_count;          /* if not 0, every host has that many slots, */
    const char *per_object; /* or that many for each such object, named as for --bind-to */
    int cores_each;         /* 0 if not given */
    bool keeps_to_slots;

    enum launcher_kind launcher;
    const char *launcher_program; /* NULL for the usual one */
    int fan_out;
    int universe_size; /* 0 if not given */
};

extern struct options options;

/* Fills `options`, which keeps pointers into `arguments`. It exits after --help and --version. */
int options_parse(char **arguments);

/* Makes the programs' folders absolute. Those of programs that run on this host must exist. */
int options_resolve_folders(void);

/* `text` is NAME=VALUE, or else NAME with `value` beside it. */
int variable_add(struct variables *variables, const char *text, const char *value);
