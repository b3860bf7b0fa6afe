/* Who this process is, where the others are, and a key-value store to meet them through.
 * It speaks PMI-1 or PMIx to the launcher; with no launcher the job is this process alone. */
#pragma once

#include "base/compiler.h"

enum { BOOT_VALUE_LIMIT = 512 };

struct job {
    uint64_t id; /* random, and the same on all ranks once the engine is open */
    int rank, size;
    int program;       /* which of mpiexec's programs this is, for MPI_APPNUM; -1 if unknown */
    int universe_size; /* -1 if unknown */
    int node_count;
    bool by_session;    /* set before boot_open, if a session is opening MPI */
    bool has_finalized; /* set before boot_close, once MPI_Finalize has been called */
    int absent_count;
    int local_rank, local_size; /* among the ranks of this node, in rank order */
    int machine_size;           /* `size` if all the nodes are on this machine, else 0 */
};

extern struct job job;

/* Fills `job` the first time. Each call tells the launcher that MPI is open, so an exit now is a failure. */
int boot_open(void);

/* All ranks call this when they have met. From then on they get only values of `key`, if that is not NULL, and only
 * those of ranks that are still there. `archive` is boot_archive_bytes() of zeroed memory that the node shares. */
size_t boot_archive_bytes(void);
int boot_settle(const char *key, void *archive);

/* Tells the launcher that MPI is closed, so that the process may leave in any way. It waits for no other rank. */
void boot_close(void);

/* The launcher ends a fence without the ranks that have exited, if all the others began with a session. */
bool boot_excuses_absent(void);

/* After the first fence. Ranks that open MPI by sessions may do without those that end and never open it; these are
 * then on NODE_ABSENT, and not among the local ranks. True if there are any. */
bool boot_drop_absent(void);
enum { NODE_ABSENT = -1 };

/* Call it before reporting a failure that many ranks may share, or that the death of the rank `blamed` (or -1) may have
 * caused. Godwit's mpiexec answers only the first, and only if that rank is well; otherwise it ends the job meanwhile.
 * False if the job is to go on: it was signalled from outside, and the ranks have time to write checkpoints. */
bool boot_await_turn_to_fail(int blamed);

/* The lowest that is not absent. */
int boot_first_rank(void);

/* The node of a rank, from 0 to node_count - 1; or a higher number for a process of another job (see jobs.h). */
int boot_node(int rank);

/* Values are printable and shorter than BOOT_VALUE_LIMIT, with no space and no backslash, which Hydra drops.
 * A fence shows all earlier puts to all. A process of another job has one value under every key: its business card. */
int boot_put(const char *key, const char *value);
int boot_fence(void);
int boot_get(int rank, const char *key, char value[BOOT_VALUE_LIMIT]);

/* Ends the whole job with that exit status. It works before boot_open too. */
_Noreturn void boot_abort(int code);

/* How many cores' worth of time the cgroup's quota grants, rounded up; INT_MAX if there is no quota. */
int boot_cpu_quota(void);
