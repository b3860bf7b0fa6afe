/* The keeper is a second process, the parent of the ranks on this machine. It exists so that someone is left to clean
 * up after mpiexec is killed. It starts, signals and reaps processes, and decides nothing. */
#pragma once

#include "cmd/mpiexec/spawn.h"

struct keeper_event {
    enum {
        RANK_STARTED,     /* with `spawn` and `channels` */
        RANK_NOT_STARTED, /* with `spawn`; no later rank is tried */
        RANK_ENDED,       /* with `status` */
        KEEPER_ENDED,     /* with `status`; the job has no process left */
    } kind;
    int rank, status; /* as from waitpid */
    struct spawn_result spawn;
    int channels[CHANNEL_COUNT]; /* nonblocking, or -1 */
};

/* Starts the keeper, which starts the ranks. `events` becomes readable when keeper_receive has something.
 * Unless `input` is NULL, it gets a pipe to rank 0, which otherwise reads standard input. */
int keeper_start(int *events, int *input);

/* False if no event is waiting. */
bool keeper_receive(struct keeper_event *event);

enum reach {
    REACH_RANKS,
    REACH_ALL,     /* with every process below them */
    REACH_OWN_JOB, /* all but those below another mpiexec, which passes the signal on by itself */
    REACH_MISSED,  /* those of them that a signal to the ranks' process group has not reached */
};

void keeper_signal(int signal_number, enum reach reach);

/* Kills every process of the job. KEEPER_ENDED follows. */
void keeper_kill(void);
