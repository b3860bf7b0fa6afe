/* Lists of hosts, as written in a hostfile, after --host, and by Slurm. Nothing here looks a name up. */
#pragma once

#include "cmd/mpiexec/values.h"

enum {
    HOST_LINE_LIMIT = 1024, /* bytes, before any comment */
    HOST_NAME_LIMIT = 255,
    HOST_LIST_LIMIT = 1 << 20,
};

struct host {
    char *name;           /* [USER@]HOST. It never starts with a dash, and holds nothing that a shell would expand. */
    int slots, max_slots; /* 0 if not given */
};

/* In the order written, repeats included. */
struct host_list {
    struct host *hosts;
    int count;
    bool ignores_keys; /* some line has MPICH's ifhn= or binding= */
};

/* Each adds to the list. `text` needs no terminator, and `path` serves only the explanation. */
int hostfile_parse(const char *text, size_t length, const char *path, struct host_list *list);
int hostfile_read(const char *path, struct host_list *list);
int host_option_parse(const char *text, struct host_list *list);
int host_line_parse(const char *text, size_t length, struct host_list *list);

/* Copies a line without its comment, with spaces for all blanks, and with none around '=' or a ':' that is not an
 * address's. */
int host_line_tidy(const char *text, size_t length, char line[HOST_LINE_LIMIT + 1]);

/* Expands names such as "a[01-04,7],b", and gives them slots from counts such as "4(x5),2". */
int slurm_names_parse(const char *names, struct host_list *list);
bool slurm_counts_parse(const char *counts, struct host_list *list);

void host_list_clear(struct host_list *list);
