/* MPI_Finalize completes messages whose requests were freed, and does not wait for those that nobody receives.
 * run: 2
 * run: 5
 * run: 3 GODWIT_UNEXPECTED_LIMIT=0
 * run: 2 GODWIT_PROGRESS=manual GODWIT_SINGLE_COPY=off */
#include "check.h"

enum { LONG = 4 << 20, SHORT_COUNT = 2000 };

static char long_out[LONG], long_in[LONG];
static int short_out[SHORT_COUNT], short_in[SHORT_COUNT];

static void exchange_and_forget(const void *out, void *in, int bytes, int tag)
{
    MPI_Request request;

    MPI_Irecv(in, bytes, MPI_BYTE, (rank + size - 1) % size, tag, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Isend(out, bytes, MPI_BYTE, (rank + 1) % size, tag, WORLD, &request);
    MPI_Request_free(&request);
}

int main(void)
{
    MPI_Request never_received;

    test_open(MPI_THREAD_SINGLE);
    memset(long_out, 7, LONG);
    exchange_and_forget(long_out, long_in, LONG, 1);
    for (int i = 0; i < (fabric_matches() ? FABRIC_RECEIVES : SHORT_COUNT); i++) {
        short_out[i] = i + 1;
        exchange_and_forget(&short_out[i], &short_in[i], sizeof(int), 2);
    }
    MPI_Issend(long_out, LONG, MPI_BYTE, (rank + 1) % size, 3, WORLD, &never_received);
    MPI_Request_free(&never_received);
    MPI_Finalize();
    return memcmp(long_in, long_out, LONG) != 0 || memcmp(short_in, short_out, sizeof short_in) != 0;
}
