/* A rank closes MPI after the exit of one that has only ever received from it.
 * run: 4 GODWIT_ALGORITHMS=allreduce:doubling */
#include "check.h"

#include <signal.h>
#include <unistd.h>

int main(void)
{
    MPI_Session session;
    int pid = getpid();

    test_open(MPI_THREAD_SINGLE);
    /* The reduction in MPI_Finalize joins neither of these two to the other. */
    if (rank == 3) {
        MPI_Send(&pid, 1, MPI_INT, 1, 0, WORLD);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        MPI_Recv(&pid, 1, MPI_INT, 3, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&pid, 1, MPI_INT, 0, 0, WORLD);
    } else if (rank == 0) {
        MPI_Recv(&pid, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_INT, 3, 0, WORLD);
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    }
    MPI_Finalize();
    if (rank != 0)
        return 0;
    while (kill(pid, 0) == 0)
        usleep(1000);
    return MPI_Session_finalize(&session);
}
