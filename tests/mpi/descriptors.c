/*
 * A program may close its standard descriptors, before MPI_Init or after, and none of Godwit's takes their place.
 *
 * run: 3
 * run: 3 TEST_CLOSES_LATE=1
 */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { BYTES = 1 << 20 };

static int standard_error;

static void standard_close(void)
{
    standard_error = dup(STDERR_FILENO);
    for (int number = 0; number < 3; number++)
        close(number);
}

/* Godwit's thread may hold a number for a moment, with something that can be neither read nor written. */
static void check_still_closed(const char *after)
{
    for (int number = 0; number < 3; number++)
        if (write(number, "", 0) == 0 || errno != EBADF || read(number, &(char){0}, 0) == 0 || errno != EBADF) {
            dprintf(standard_error, "rank %d: descriptor %d is open after %s\n", rank, number, after);
            MPI_Abort(WORLD, 1);
        }
}

int main(void)
{
    static char out[BYTES], in[BYTES];
    char port[MPI_MAX_PORT_NAME];
    bool late = getenv("TEST_CLOSES_LATE");
    MPI_Win window;
    void *base;

    if (!late)
        standard_close();
    test_open(MPI_THREAD_SINGLE);
    if (late)
        standard_close();
    check_still_closed("MPI_Init");

    for (int step = 1; step < size; step++)
        MPI_Sendrecv(out, BYTES, MPI_BYTE, (rank + step) % size, 0, in, BYTES, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD,
                     MPI_STATUS_IGNORE);
    check_still_closed("long messages");

    /* A wait this long makes the socket on which mpiexec asks after it. */
    if (rank == 0)
        usleep(200000);
    MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, WORLD, &base, &window);
    check_still_closed("a wait and a window");
    MPI_Win_free(&window);

    MPI_Open_port(MPI_INFO_NULL, port);
    check_still_closed("MPI_Open_port");
    MPI_Close_port(port);
    MPI_Finalize();
    return dup2(standard_error, STDERR_FILENO) < 0;
}
