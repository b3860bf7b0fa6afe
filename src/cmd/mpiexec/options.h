/* What the command line asks for. */
#pragma once

#include "base/compiler.h"

enum { STATUS_USAGE = 2, STATUS_TIMEOUT = 124, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL = 128 };

struct variables {
    char **items; /* "NAME=VALUE" */
    int count;
};

struct program {
    char **arguments;   /* ends with NULL */
    int ranks;          /* 0 until placement, if the command line gave no number */
    const char *folder; /* absolute, or NULL for mpiexec's own */
    struct variables variables;
};

struct options {
    struct program *programs;
    int program_count;
    struct variables variables; /* for all programs */
    const char *bind_to, *abi;  /* NULL if not given */
    bool report_bindings, tag_output;
    double timeout; /* in seconds; 0 for none */
};

extern struct options options;

/* Fills `options`, which keeps pointers into `arguments`. It exits after --help and --version. */
int options_parse(char **arguments);
