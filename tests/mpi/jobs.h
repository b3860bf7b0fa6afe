/* What the tests of spawning and connecting share. */
#pragma once

#include "check.h"

/* Short messages between all pairs, and a long reduction. */
static inline void exercise(MPI_Comm comm)
{
    enum { MOST = 16, LONG = 1 << 16 };
    int inter, own, others, out[MOST], in[MOST], *ones = calloc(LONG, sizeof *ones), *sums = calloc(LONG, sizeof *sums);

    MPI_Comm_test_inter(comm, &inter);
    MPI_Comm_rank(comm, &own);
    (inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &others);
    for (int peer = 0; peer < others; peer++)
        out[peer] = own * MOST + peer;
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, comm);
    for (int peer = 0; peer < others; peer++)
        CHECK_EQUAL(in[peer], peer * MOST + own);
    ones[0] = ones[LONG - 1] = 1;
    MPI_Allreduce(ones, sums, LONG, MPI_INT, MPI_SUM, comm);
    CHECK(sums[0] == others && sums[LONG - 1] == others);
    free(ones);
    free(sums);
}

static inline void exercise_and_disconnect(MPI_Comm *comm)
{
    exercise(*comm);
    MPI_Comm_disconnect(comm);
    CHECK(*comm == MPI_COMM_NULL);
}
