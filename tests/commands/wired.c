/* Traffic for test_wire.py.
 *
 *   wired stream TAGS COMMUNICATORS   60,000 8-byte messages in bursts of 60, with no reply; with 0 tags none repeats
 *   wired gated FILE                  once the file exists, every rank sends to every other
 *   wired crossed FILE                the same, but the sends are begun first
 *   wired stuffed BYTES SECONDS       rank 1 stays out of MPI, while rank 0 sends more than the sockets hold */
#include "../mpi/p2p.h"

#include <unistd.h>

enum { MESSAGES = 60000, BURST = 60, MOST_COMMUNICATORS = 8, MOST_RANKS = 64 };

static void stream(int tags, int communicator_count)
{
    MPI_Comm communicators[MOST_COMMUNICATORS] = {WORLD};
    MPI_Request requests[BURST];
    int64_t values[BURST];

    CHECK(communicator_count >= 1 && communicator_count <= MOST_COMMUNICATORS);
    for (int i = 1; i < communicator_count; i++)
        MPI_Comm_dup(WORLD, &communicators[i]);
    for (int first = 0; first < MESSAGES; first += BURST) {
        for (int i = 0, number = first; i < BURST; i++, number++) {
            MPI_Comm comm = communicators[number % communicator_count];
            int tag = tags ? number / communicator_count % tags : number;

            values[i] = rank == 0 ? number : -1;
            if (rank == 0)
                MPI_Isend(&values[i], 1, MPI_INT64_T, 1, tag, comm, &requests[i]);
            else
                MPI_Irecv(&values[i], 1, MPI_INT64_T, 0, tag, comm, &requests[i]);
        }
        MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < BURST; i++)
            CHECK_EQUAL(values[i], first + i);
    }
    for (int i = 1; i < communicator_count; i++)
        MPI_Comm_free(&communicators[i]);
}

static void gate_pass(const char *path)
{
    printf("%d\n", getpid());
    fflush(stdout);
    while (access(path, F_OK) != 0)
        usleep(2000);
}

static void exchange(const char *gate, bool send_first)
{
    MPI_Request requests[MOST_RANKS];

    CHECK(size <= MOST_RANKS);
    if (!send_first)
        gate_pass(gate);
    for (int peer = 0; peer < size; peer++)
        MPI_Isend(&rank, 1, MPI_INT, peer, 0, WORLD, &requests[peer]);
    if (send_first)
        gate_pass(gate);
    for (int peer = 0, sender; peer < size; peer++) {
        MPI_Recv(&sender, 1, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(sender, peer);
    }
    MPI_Waitall(size, requests, MPI_STATUSES_IGNORE);
    check_nothing_arrived();
}

static void stuff(int bytes, int seconds)
{
    MPI_Barrier(WORLD);
    if (rank == 1)
        sleep((unsigned)seconds);
    for (int sent = 0; sent < 24 << 20; sent += bytes)
        (rank == 0 ? message_send : message_expect)(WORLD, !rank, 0, bytes);
}

int main(int argc, char **argv)
{
    test_open(MPI_THREAD_SINGLE);
    CHECK(argc >= 3);
    if (argc == 3)
        exchange(argv[2], !strcmp(argv[1], "crossed"));
    else
        (!strcmp(argv[1], "stream") ? stream : stuff)((int)strtol(argv[2], NULL, 10), (int)strtol(argv[3], NULL, 10));
    return MPI_Finalize();
}
