/* What the point-to-point tests share: the calls of each send mode, and checks of statuses and whole messages. */
#pragma once

#include "region.h"

#include <sched.h>

#ifdef TEST_SANITIZED
enum { SANITIZED = true };
#else
enum { SANITIZED = false };
#endif

enum mode { STANDARD, SYNCHRONOUS, BUFFERED, READY, MODES };

static const struct {
    __typeof__(MPI_Send) *blocking;
    __typeof__(MPI_Isend) *nonblocking, *persistent;
} send_calls[MODES] = {
    {MPI_Send, MPI_Isend, MPI_Send_init},
    {MPI_Ssend, MPI_Issend, MPI_Ssend_init},
    {MPI_Bsend, MPI_Ibsend, MPI_Bsend_init},
    {MPI_Rsend, MPI_Irsend, MPI_Rsend_init},
};

/* Repeats a call that sets `flag`, until it does. The peer may need this core. */
#define POLL(call) \
    for (int flag = 0; (call), !flag;) \
    sched_yield()

static inline int status_bytes(const MPI_Status *status)
{
    int bytes = -1;

    MPI_Get_count(status, MPI_BYTE, &bytes);
    return bytes;
}

static inline bool status_cancelled(const MPI_Status *status)
{
    int cancelled = -1;

    MPI_Test_cancelled(status, &cancelled);
    return cancelled;
}

/* Fills statuses with rubbish, so that a check cannot pass on what an earlier call left there. */
static inline MPI_Status *spoiled(MPI_Status *statuses, int count)
{
    return memset(statuses, 0x55, (size_t)count * sizeof *statuses);
}

#define CHECK_STATUS(status, source, tag, bytes) \
    (CHECK_EQUAL((status).MPI_SOURCE, source), CHECK_EQUAL((status).MPI_TAG, tag), \
     CHECK_EQUAL(status_bytes(&(status)), bytes), CHECK(!status_cancelled(&(status))))
#define CHECK_EMPTY(status) CHECK_STATUS(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0)
#define CHECK_FROM_NOBODY(status) CHECK_STATUS(status, MPI_PROC_NULL, MPI_ANY_TAG, 0)

/* Checks that the region holds just that payload, then frees it. */
#define CHECK_AND_FREE(region, stamp, bytes) (CHECK(region_holds(&(region), stamp, bytes)), region_free(&(region)))

/* These two pass a message whose stamp is its tag. */
static inline void message_send(MPI_Comm comm, int dest, int tag, int bytes)
{
    struct region out = region_filled(DENSE, bytes, tag);

    MPI_Send(DATA(out), dest, tag, comm);
    region_free(&out);
}

static inline void message_expect(MPI_Comm comm, int source, int tag, int bytes)
{
    struct region in = region_empty(DENSE, bytes + 1);
    MPI_Status status;

    MPI_Recv(DATA(in), source, tag, comm, spoiled(&status, 1));
    CHECK_STATUS(status, source, tag, bytes);
    CHECK_AND_FREE(in, tag, bytes);
}

/* A collective check that no message is left over. */
static inline void check_nothing_arrived(void)
{
    int found = -1;

    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK_EQUAL(found, 0);
    MPI_Barrier(WORLD);
}

static inline bool request_finished(MPI_Request request)
{
    int flag = -1;

    MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
    return flag;
}

static inline int next_rank(void)
{
    return (rank + 1) % size;
}

static inline int previous_rank(void)
{
    return (rank + size - 1) % size;
}

static inline int largest_tag(void)
{
    int *bound, found;

    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, (void *)&bound, &found);
    CHECK(found);
    return *bound;
}
