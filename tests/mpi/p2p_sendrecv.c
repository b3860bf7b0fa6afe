/*
 * MPI_Sendrecv and its relatives shift data around a ring, and along a line whose ends talk to MPI_PROC_NULL.
 *
 * abis: all
 * run: 1
 * run: 3
 */
#include "p2p.h"

enum { REPLACE = 1, NONBLOCKING = 2, LARGE = 4, VARIANTS = 8 };

static void shift(int variant, struct region out, struct region in, int dest, int source, MPI_Status *status)
{
    MPI_Request request;

    switch (variant) {
    case 0:
        MPI_Sendrecv(DATA(out), dest, rank, DATA(in), source, MPI_ANY_TAG, WORLD, status);
        return;
    case LARGE:
        MPI_Sendrecv_c(DATA(out), dest, rank, DATA(in), source, MPI_ANY_TAG, WORLD, status);
        return;
    case REPLACE:
        MPI_Sendrecv_replace(DATA(out), dest, rank, source, MPI_ANY_TAG, WORLD, status);
        return;
    case REPLACE | LARGE:
        MPI_Sendrecv_replace_c(DATA(out), dest, rank, source, MPI_ANY_TAG, WORLD, status);
        return;
    case NONBLOCKING:
        MPI_Isendrecv(DATA(out), dest, rank, DATA(in), source, MPI_ANY_TAG, WORLD, &request);
        break;
    case NONBLOCKING | LARGE:
        MPI_Isendrecv_c(DATA(out), dest, rank, DATA(in), source, MPI_ANY_TAG, WORLD, &request);
        break;
    case NONBLOCKING | REPLACE:
        MPI_Isendrecv_replace(DATA(out), dest, rank, source, MPI_ANY_TAG, WORLD, &request);
        break;
    default:
        MPI_Isendrecv_replace_c(DATA(out), dest, rank, source, MPI_ANY_TAG, WORLD, &request);
    }
    MPI_Wait(&request, status);
    CHECK(request == MPI_REQUEST_NULL);
}

static void test_shift(int variant, int bytes, enum shape shape, bool ring)
{
    int dest = ring || rank < size - 1 ? next_rank() : MPI_PROC_NULL;
    int source = ring || rank > 0 ? previous_rank() : MPI_PROC_NULL;
    struct region out = region_filled(shape, bytes, rank + 1), in = region_empty((shape + rank) % SHAPES, bytes + 4);
    bool received = source != MPI_PROC_NULL, replace = variant & REPLACE;
    MPI_Status status;

    shift(variant, out, in, dest, source, spoiled(&status, 1));
    if (received)
        CHECK_STATUS(status, source, source, bytes);
    else
        CHECK_FROM_NOBODY(status);
    CHECK_AND_FREE(out, replace && received ? source + 1 : rank + 1, bytes);
    CHECK_AND_FREE(in, source + 1, !replace && received ? bytes : 0);
}

/* The other end may use separate calls, in either order, and may send less than the buffer holds. */
static void test_against_separate_calls(int variant, bool send_first)
{
    if (rank == 0) {
        struct region out = region_filled(STRIDED, LONG, 0), in = region_empty(DENSE, LONG);
        MPI_Status status;

        shift(variant, out, in, 1, MPI_ANY_SOURCE, spoiled(&status, 1));
        CHECK_STATUS(status, 1, 7, SHORT);
        region_free(&out);
        CHECK_AND_FREE(in, 7, variant & REPLACE ? 0 : SHORT);
    } else if (rank == 1) {
        if (send_first)
            message_send(WORLD, 0, 7, SHORT);
        message_expect(WORLD, 0, 0, LONG);
        if (!send_first)
            message_send(WORLD, 0, 7, SHORT);
    }
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    for (int variant = 0; variant < VARIANTS; variant++) {
        for (int i = 0; i < COUNT_OF(typical_lengths); i++) {
            test_shift(variant, typical_lengths[i], DENSE, true);
            test_shift(variant, typical_lengths[i], 1 + variant % (SHAPES - 1), true);
            test_shift(variant, typical_lengths[i], variant % SHAPES, false);
        }
    }
    check_nothing_arrived();
    for (int variant = 0; size > 1 && variant < VARIANTS; variant++) {
        test_against_separate_calls(variant, true);
        test_against_separate_calls(variant, false);
    }
    check_nothing_arrived();
    return MPI_Finalize();
}
