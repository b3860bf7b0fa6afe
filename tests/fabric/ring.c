/* With datagrams for all and GODWIT_RC_LIMIT connections, a ring's long messages are never copied, even after an
 * all-to-all. No rank passes the limit. */
#include "counters.h"

enum { LONG = 64 << 10, SHORT = 64 };

static void exchange(int distance, int bytes)
{
    static unsigned char out[LONG], in[LONG];
    int from = (rank + size - distance) % size;

    memset(out, rank + distance, (size_t)bytes);
    MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + distance) % size, 0, in, bytes, MPI_BYTE, from, 0, WORLD,
                 MPI_STATUS_IGNORE);
    for (int at = 0; at < bytes; at++)
        CHECK_EQUAL(in[at], (unsigned char)(from + distance));
}

int main(void)
{
    enum { ROUNDS = 4 };

    test_open(MPI_THREAD_SINGLE);

    struct counter connections = counter_start("upgraded_connections"), all = counter_start("upgraded_connections");

    for (int distance = 1; distance < size; distance++)
        exchange(distance, SHORT);

    struct counter copied = counter_start("payload_bytes_sent"), reads = counter_start("remote_reads");

    for (int round = 0; round < ROUNDS; round++)
        exchange(round % 2 ? size - 1 : 1, LONG);
    CHECK_EQUAL(counter_end(copied), 0);
    CHECK_EQUAL(counter_end(reads), ROUNDS);
    CHECK_EQUAL(counter_end(connections), 2);
    MPI_Barrier(WORLD);
    for (int distance = 2; distance < size - 1; distance++)
        exchange(distance, LONG);
    MPI_Barrier(WORLD);
    CHECK(counter_end(all) <= strtol(getenv("GODWIT_RC_LIMIT"), NULL, 10));
    return MPI_Finalize();
}
