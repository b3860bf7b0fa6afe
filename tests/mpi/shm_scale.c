/*
 * What a rank pays does not follow the size of its node.
 *
 * run: 8
 * run: 256
 */
#include "counters.h"
#include "outside.h"

static void test_address_space(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long mapped = 0;

    CHECK(maps);
    for (char line[512], *dash; fgets(line, sizeof line, maps);) {
        unsigned long start = strtoul(line, &dash, 16);

        if (strstr(line, "memfd:godwit"))
            mapped += strtoul(dash + 1, NULL, 16) - start;
    }
    fclose(maps);
    CHECK(mapped > 0 && mapped < 512 << 20);
}

/* Rank 1 stays away until rank 0 has gone to sleep many times over. All the others wait too. */
static void test_long_wait(void)
{
    enum { SLEEPS = 20 };
    int pid = getpid();
    MPI_Request request;

    /* Its frames are urgent, so they leave every rank flagged. */
    MPI_Ibcast(&pid, 1, MPI_INT, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);

    struct counter checks = counter_start("absence_checks");

    for (int sleeps = 0; rank == 1 && sleeps < SLEEPS; sleeps++)
        await_sleep(pid);
    MPI_Bcast(&pid, 1, MPI_INT, 1, WORLD);

    long long all = counter_end(checks);

    /* A rank looks at each old flag once at most, however often it wakes. */
    MPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_LONG_LONG, MPI_SUM, WORLD);
    CHECK(all <= (long long)size * size);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    test_address_space();
    test_long_wait();
    return MPI_Finalize();
}
