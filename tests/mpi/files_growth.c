/*
 * What files cost in time and memory follows the job. Progress is manual so that each test sees a step of the exchange.
 *
 * run: 8 GODWIT_PROGRESS=manual
 */
#include "files.h"
#include "heap.h"

/* The type has 3^25 runs, so looking at each would take hours. */
static void test_view_of_repeated_parts(void)
{
    MPI_File file = file_opened("repeated", SCRATCH);
    MPI_Datatype type, inner;
    MPI_Aint extent = 1;
    MPI_Offset offset;

    MPI_Type_dup(MPI_CHAR, &type);
    for (int depth = 0; depth < 25; depth++) {
        inner = type;
        MPI_Type_create_hindexed_block(3, 1, (MPI_Aint[]){0, extent + 1, 2 * extent + 3}, inner, &type);
        MPI_Type_free(&inner);
        extent = 3 * extent + 3;
    }
    MPI_Type_commit(&type);
    MPI_File_set_view(file, 0, MPI_CHAR, type, "native", MPI_INFO_NULL);
    MPI_File_get_byte_offset(file, 4, &offset);
    CHECK_EQUAL(offset, 9);
    MPI_Type_free(&type);
    MPI_File_close(&file);
}

/* The ranks take turns to have a window to themselves. One aggregator must not keep room for each of them. */
static void test_memory_of_an_aggregator(void)
{
    enum { WINDOW = 1 << 20, PIECES = 64, PIECE = WINDOW / PIECES - 8, TURNS = 2 };
    static char data[TURNS * PIECES * PIECE];
    MPI_File file = file_opened("turns", SCRATCH);
    MPI_Datatype pieces, tile;
    MPI_Request request;
    MPI_Status status;

    MPI_File_set_size(file, (MPI_Offset)TURNS * size * WINDOW);
    MPI_Type_vector(PIECES, PIECE, WINDOW / PIECES, MPI_BYTE, &pieces);
    MPI_Type_create_resized(pieces, 0, (MPI_Aint)size * WINDOW, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, (MPI_Offset)rank * WINDOW, MPI_BYTE, tile, "native", MPI_INFO_NULL);
    file_hint(file, "cb_buffer_size", WINDOW);
    file_hint(file, "cb_nodes", 1);

    /* The first time, connections are made too. */
    MPI_File_read_at_all(file, 0, data, sizeof data, MPI_BYTE, &status);

    long before = allocated();

    MPI_File_iread_at_all(file, 0, data, sizeof data, MPI_BYTE, &request);
    for (int done = 0; !done; MPI_Test(&request, &done, &status))
        CHECK(allocated() - before < 4L * WINDOW);
    CHECK_EQUAL(counted(&status, MPI_BYTE), sizeof data);
    MPI_Type_free(&pieces);
    MPI_Type_free(&tile);
    MPI_File_close(&file);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    folder_enter();
    test_memory_of_an_aggregator();
    test_view_of_repeated_parts();
    folder_leave();
    MPI_Finalize();
}
