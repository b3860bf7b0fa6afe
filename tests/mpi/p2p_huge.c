/*
 * Messages past 2 GiB. To spare memory and time, a buffer's first and last chunks are its own, and all those between
 * are one chunk mapped again and again. Its length divides no power of two, so an offset that wraps lands elsewhere.
 *
 * run: 2
 * run: 2 GODWIT_SINGLE_COPY=off
 */
#include "p2p.h"

#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CHUNK = 3 << 20, CHUNKS = 684, DISTINCT = 3 };

static const MPI_Count bytes = (MPI_Count)CHUNKS * CHUNK;
static const MPI_Aint distinct_offsets[DISTINCT] = {0, CHUNK, (CHUNKS - 1L) * CHUNK};

static unsigned char *buffer_map(void)
{
    unsigned char *buffer =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int file = memfd_create("chunk", 0);

    CHECK(buffer != MAP_FAILED && file >= 0 && ftruncate(file, CHUNK) == 0);
    for (long i = 1; i < CHUNKS - 1; i++)
        CHECK(mmap(buffer + i * CHUNK, CHUNK, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) !=
              MAP_FAILED);
    close(file);
    return buffer;
}

/* The same bytes as one element that is not dense: it reads the middle chunk from a single address. */
static MPI_Datatype folded_type(void)
{
    MPI_Datatype middle, type;

    MPI_Type_vector(CHUNKS - 2, CHUNK, 0, MPI_BYTE, &middle);
    MPI_Type_create_struct(DISTINCT, (int[]){CHUNK, 1, CHUNK}, distinct_offsets,
                           (MPI_Datatype[]){MPI_BYTE, middle, MPI_BYTE}, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&middle);
    return type;
}

static void receive(unsigned char *buffer)
{
    MPI_Status statuses[2];

    MPI_Probe(0, 0, WORLD, &statuses[0]);
    MPI_Recv_c(buffer, bytes, MPI_BYTE, 0, 0, WORLD, &statuses[1]);
    for (int i = 0; i < 2; i++) {
        MPI_Count count = 0;

        MPI_Get_count_c(&statuses[i], MPI_BYTE, &count);
        CHECK_EQUAL(count, bytes);
        CHECK_EQUAL(status_bytes(&statuses[i]), MPI_UNDEFINED);
    }
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    CHECK(size == 2 && bytes > INT_MAX);

    unsigned char *buffer = buffer_map();
    MPI_Datatype folded = folded_type();
    struct region chunk = region_empty(DENSE, CHUNK);

    for (int dense = 0; dense < 2; dense++) {
        if (rank == 1)
            receive(buffer);
        for (int i = 0; i < DISTINCT; i++) {
            region_fill(&chunk, 1 + dense * DISTINCT + i, CHUNK);
            if (rank == 0)
                memcpy(buffer + distinct_offsets[i], chunk.memory + GUARD_BYTES, CHUNK);
            CHECK(!memcmp(buffer + distinct_offsets[i], chunk.memory + GUARD_BYTES, CHUNK));
        }
        if (rank == 0)
            MPI_Send_c(buffer, dense ? bytes : 1, dense ? MPI_BYTE : folded, 1, 0, WORLD);
    }
    region_free(&chunk);
    MPI_Type_free(&folded);
    return MPI_Finalize();
}
