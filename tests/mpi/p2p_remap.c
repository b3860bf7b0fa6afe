/*
 * A buffer that is unmapped, and mapped anew at the same address, is new memory: a cached registration, or pages that
 * the kernel was lent, would still be the old.
 *
 * run: 2
 */
#include "p2p.h"

#include <sys/mman.h>

enum { WORDS = 1 << 18, BYTES = WORDS * sizeof(int), ROUNDS = 6 };

static int *map_at(void *address)
{
    int *words =
        mmap(address, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

    CHECK(words != MAP_FAILED);
    return words;
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);

    int *words = map_at(NULL);

    for (int round = 0; round < ROUNDS; round++) {
        if (rank == round / 3 % 2) {
            for (int i = 0; i < WORDS; i++)
                words[i] = i * ROUNDS + round;
            MPI_Send(words, WORDS, MPI_INT, 1 - rank, 0, WORLD);
        } else {
            MPI_Recv(words, WORDS, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
            for (int i = 0; i < WORDS; i++)
                CHECK_EQUAL(words[i], i * ROUNDS + round);
        }
        if (round % 2)
            CHECK_EQUAL(madvise(words, BYTES, MADV_DONTNEED), 0);
        else
            CHECK(munmap(words, BYTES) == 0 && map_at(words) == words);
    }
    return MPI_Finalize();
}
