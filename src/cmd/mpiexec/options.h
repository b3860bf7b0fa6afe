/* What the command line asks for. */
#pragma once

#include "base/text.h"
#include "cmd/mpiexec/hostfile.h"
#include "cmd/mpiexec/launchers.h"
#include "cmd/mpiexec/policy.h"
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
    bool runs_here, is_from_file, has_hydra_hostfile;
    struct variables variables;
    const char *passed; /* the variables that it inherits beside the basic ones, with commas; NULL or "*" for all */
    struct swap swap;   /* its `abi` is NULL if the program needs none */
};

struct options {
    struct program *programs;
    int program_count;
    struct program common;      /* what programs have unless they say otherwise */
    struct variables variables; /* for all programs */
    const char *withheld;       /* variables that no rank inherits, with commas */
    const char *abi;            /* NULL if not given, like all texts here */
    const char *config_file, *default_hostfile;
    bool report_bindings, shows_map, shows_slots, only_maps, aborts_on_deadlock, shows_stats, ignores_variables;
    double timeout; /* in seconds; 0 for none */
    const char *timeout_source;
    int64_t start_time;
    int gpus_each; /* 0 if not given */

    const char *readers;       /* of standard input: "all", "none", or ranges of ranks */
    const char *label, *stamp; /* patterns; in the end the label holds both */
    const char *files[2];      /* patterns, for standard output and error */
    bool copies_to_files;      /* what goes there is shown too */
    bool merges_errors;

    bool ignores_allocation; /* as a list of hosts */
    enum launcher_kind launcher;
    const char *launcher_program;         /* NULL for the usual one */
    const char *default_launcher_program; /* from a variable; it replaces only ssh and rsh */
    const char *shell_arguments;          /* for those two */
    int fan_out;
    int universe_size; /* 0 if not given */
};

extern struct options options;

/* Fills `options` and `policy`, which keep pointers into `arguments`. It exits after --help and --version. */
int options_parse(char **arguments);

/* Remembers something that has no effect, and prints all that in one note. */
PRINTF(1, 2) void options_ignore(const char *format, ...);
void options_report_ignored(void);

/* Makes the programs' folders absolute. Those of programs that run on this host must exist. */
int options_resolve_folders(void);

/* `text` is NAME=VALUE, or else NAME with `value` beside it. */
int variable_add(struct variables *variables, const char *text, const char *value);

/* Gives all programs one of Godwit's settings, in place of another MPI's. It yields to the same setting on the command
 * line, and if it `is_default` to the same in the environment. */
int setting_imply(const char *name, const char *value, bool is_default);
