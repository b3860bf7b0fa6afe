/* An MPI program that misbehaves on request: actor [ACT [NUMBER]].
 * The last rank does the act, once all have printed "rank R of N pid P". The others wait for it in a barrier. */
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *act = "";
static int number;

static bool acts(const char *name)
{
    return !strcmp(act, name);
}

static void child_run(char *program)
{
    int status;

    if (!fork()) {
        if (program)
            execl(program, program, NULL);
        exit(0);
    }
    if (wait(&status) < 0 || status)
        abort();
}

static void act_while_open(char *self)
{
    if (acts("abort")) {
        printf("last words\n");
        MPI_Abort(MPI_COMM_WORLD, number);
    }
    if (acts("signal")) {
        signal(number, SIG_DFL);
        raise(number);
    }
    if (acts("exit"))
        exit(number);
    if (acts("exec"))
        execlp("sleep", "sleep", "600", NULL);
    if (acts("fork") || acts("child"))
        child_run(acts("child") ? self : NULL);
    while (acts("hang"))
        pause();
}

int main(int count, char **arguments)
{
    int rank, size;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == size - 1 && count > 1)
        act = arguments[1];
    if (count > 2)
        number = (int)strtol(arguments[2], NULL, 10);
    printf("rank %d of %d pid %d\n", rank, size, getpid());
    fflush(stdout);
    MPI_Barrier(MPI_COMM_WORLD);
    act_while_open(arguments[0]);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();

    if (acts("late-exit"))
        _exit(number);
    if (acts("late-exec"))
        execlp("true", "true", NULL);
    return 0;
}
