/*
 * Two ranks that exchange messages depend on no third: not on a writer that has stopped in the middle of a frame, nor
 * on readers that are away and hold the sender's pool.
 *
 * run: 5
 * run: 5 GODWIT_PROGRESS=manual
 */
#include "outside.h"

#include <sys/mman.h>

enum { READER = 0, STOPPING = 1, GOING = 2, MESSAGES = 1000, BYTES = 4000 };

static char *guarded;

static void stop_in_frame(int signal_number)
{
    (void)signal_number;
    pipe_tell(GOING);
    pipe_await(READER);
    mprotect(guarded, BYTES, PROT_READ);
}

static void test_stopped_writer(void)
{
    char in[BYTES];

    case_begin("a writer that stops");
    if (rank == STOPPING) {
        guarded = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memset(guarded, 7, BYTES);
        mprotect(guarded, BYTES, PROT_NONE);
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stop_in_frame}, NULL);
        MPI_Send(guarded, BYTES, MPI_BYTE, READER, 0, WORLD);
        signal(SIGSEGV, SIG_DFL);
    } else if (rank == GOING) {
        pipe_await(STOPPING);
        for (int message = 0; message < MESSAGES; message++)
            MPI_Send(memset(in, message, BYTES), BYTES, MPI_BYTE, READER, 0, WORLD);
    } else if (rank == READER) {
        for (int message = 0; message < MESSAGES; message++) {
            MPI_Recv(in, BYTES, MPI_BYTE, GOING, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(in[0] == (char)message && in[BYTES - 1] == (char)message);
        }
        pipe_tell(STOPPING);
        MPI_Recv(in, BYTES, MPI_BYTE, STOPPING, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(in[0] == 7 && in[BYTES - 1] == 7);
    }
    pipe_barrier();
}

static void test_absent_readers(void)
{
    enum { SENDER = 0, PRESENT = 1, ABSENT = 3, EACH = 100, SHORT = 8192, LONG = 3 << 20 };
    static char data[LONG];
    MPI_Request requests[ABSENT * EACH];

    case_begin("readers that are away");
    if (rank == SENDER) {
        for (int at = 0; at < LONG; at++)
            data[at] = (char)(at % 251);
        for (int i = 0; i < ABSENT * EACH; i++)
            MPI_Isend(data + i / ABSENT, SHORT, MPI_BYTE, PRESENT + 1 + i % ABSENT, 1, WORLD, &requests[i]);
        MPI_Send(data, SHORT, MPI_BYTE, PRESENT, 1, WORLD);
        MPI_Send(data, LONG, MPI_BYTE, PRESENT, 1, WORLD);
        for (int peer = PRESENT + 1; peer < size; peer++)
            pipe_tell(peer);
        MPI_Waitall(ABSENT * EACH, requests, MPI_STATUSES_IGNORE);
    } else if (rank == PRESENT) {
        MPI_Recv(data, SHORT, MPI_BYTE, SENDER, 1, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(data, LONG, MPI_BYTE, SENDER, 1, WORLD, MPI_STATUS_IGNORE);
        for (int at = 0; at < LONG; at++)
            CHECK_EQUAL(data[at], (char)(at % 251));
    } else {
        pipe_await(SENDER);
        for (int i = 0; i < EACH; i++) {
            MPI_Recv(data, SHORT, MPI_BYTE, SENDER, 1, WORLD, MPI_STATUS_IGNORE);
            CHECK(data[0] == (char)i && data[SHORT - 1] == (char)((i + SHORT - 1) % 251));
        }
    }
    pipe_barrier();
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    pipes_open();
    test_stopped_writer();
    test_absent_readers();
    return MPI_Finalize();
}
