/* What mpiexec is told of this process's traffic. Messages are recorded only under mpiexec --stats. */
#pragma once

#include "base/atomic.h"
#include "base/compiler.h"

extern struct tally {
    bool misses_frames; /* some messages travel past the counts of frames, so none may conclude anything from them */
    bool takes_leave;   /* it waits for the network's farewells, which are no frames */
    bool has_worker;    /* a thread of Godwit's has file operations to finish */
    atomic_int unlocked_calls; /* MPI calls that have let go of the lock for slow work */
    bool is_on;                /* and so is a thread, which samples the time in MPI */
} tally;

/* Whenever MPI opens and closes. */
int tally_open(void);
void tally_close(void);

void tally_record(int process, size_t bytes);

INLINE void tally_message(int process, size_t bytes)
{
    if (UNLIKELY(tally.is_on))
        tally_record(process, bytes);
}
