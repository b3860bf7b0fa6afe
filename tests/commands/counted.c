/* `counted [SCENE]` makes traffic whose counters test_progress.py knows. With no scene it only opens and closes MPI. */
#include "../mpi/outside.h"
#include "../mpi/p2p.h"

enum { ROUNDS = 1000 };

static void ping_pong(void)
{
    for (int round = 0; round < 2 * ROUNDS && rank < 2; round++)
        (round % 2 == rank ? message_send : message_expect)(WORLD, !rank, 5, SHORT);
}

/* Rank 0 comes only when every other has given up spinning. */
static void come_late(void)
{
    for (int peer = 1; peer < size && rank == 0; peer++) {
        pipe_await(peer);
        await_sleep(peers[peer].pid);
    }
    if (rank != 0)
        pipe_tell(0);
}

static void late_rank(void)
{
    for (int round = 0; round < 3; round++) {
        MPI_Request request;
        int got = -1, sum;

        MPI_Irecv(&got, 1, MPI_INT, previous_rank(), 0, WORLD, &request);
        come_late();
        MPI_Barrier(WORLD);
        MPI_Send(&round, 1, MPI_INT, next_rank(), 0, WORLD);
        come_late();
        MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(got == round && sum == round * size);
    }
}

/* Only the sender can pack its data, so its progress thread must. */
static void absent_sender(void)
{
    if (rank == 0) {
        struct region out = region_filled(STRIDED, LONG, 1);
        MPI_Request request;

        MPI_Isend(DATA(out), 1, 1, WORLD, &request);
        pipe_tell(1);
        pipe_await(1);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        region_free(&out);
    } else if (rank == 1) {
        pipe_await(0);
        message_expect(WORLD, 0, 1, LONG);
        pipe_tell(0);
    }
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";

    test_open(MPI_THREAD_SINGLE);
    pipes_open();
    pipe_barrier();
    if (!strcmp(scene, "ping_pong"))
        ping_pong();
    else if (!strcmp(scene, "late_rank"))
        late_rank();
    else if (!strcmp(scene, "absent_sender"))
        absent_sender();
    else
        CHECK(!*scene);
    return MPI_Finalize();
}
