/* Long messages back and forth, so that the ranks spend most of their time in the system calls that move them. */
#include "../mpi/check.h"

enum { COUNT = 1 << 18, ROUNDS = 1000 };

int main(void)
{
    static int data[COUNT];

    test_open(MPI_THREAD_SINGLE);
    for (int round = 0; round < ROUNDS; round++) {
        int *marked = &data[round * 997 % COUNT];

        if (round % 2 == rank) {
            *marked = round;
            MPI_Send(data, COUNT, MPI_INT, !rank, 0, WORLD);
        } else {
            MPI_Recv(data, COUNT, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQUAL(*marked, round);
        }
    }
    return MPI_Finalize();
}
