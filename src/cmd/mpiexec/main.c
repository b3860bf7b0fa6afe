/* mpiexec. It reads the command line (options), decides where each rank runs (placement) and with which variables
 * (environment), and has a second process (keeper) start them (spawn). Then one loop serves PMI (server) and forwards
 * what the ranks write (output), until the job has ended (supervisor). */
#include "base/error.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/output.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/spawn.h"
#include "cmd/mpiexec/supervisor.h"

#include <fcntl.h>
#include <unistd.h>

static int job_prepare(char **arguments)
{
    TRY(options_parse(arguments));
    TRY(environment_prepare());
    TRY(placement_make());
    output_open();
    return spawn_prepare();
}

int main(int count, char **arguments)
{
    /* A channel must never get the number of a standard descriptor that was closed. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return 1;

    int failure = job_prepare(arguments + (count > 0));
    if (!failure)
        return supervisor_run();
    error_report("%s", error_explanation());
    return failure == ERR_ARG ? STATUS_USAGE : 1;
}
