/* Starts one rank. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

/* What joins a rank to mpiexec. It has no CHANNEL_ERRORS when both kinds of output go to one place. */
enum { CHANNEL_PMI, CHANNEL_OUTPUT, CHANNEL_ERRORS, CHANNEL_COUNT };

enum spawn_step { SPAWN_CREATE, SPAWN_BIND, SPAWN_ENTER, SPAWN_EXECUTE };

struct spawn_result {
    pid_t pid; /* -1 if `step` failed, with `cause` as its errno */
    enum spawn_step step;
    int cause;
};

/* Lets mpiexec hold as many descriptors as it may, and fails if its ranks and agents need more. Ranks get the old
 * limit. */
int spawn_prepare(int agents);

/* How many channels each rank has. */
int spawn_channel_count(void);

/* On success the caller owns mpiexec's ends of the `channels`. It changes this process's environment. */
struct spawn_result spawn_rank(int rank, int channels[CHANNEL_COUNT]);
