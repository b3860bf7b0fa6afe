/* checkpointing [before-init | spawn]: prints "ready" and waits for SIGTERM, whose handler serves only once. Then the
 * odd ranks die without MPI_Finalize. The others print "saving", wait for the file "go", and create "saved-PID". */
#include "../mpi/check.h"

#include <signal.h>
#include <unistd.h>

static volatile sig_atomic_t signalled;

static void signal_note(int number)
{
    signalled = number;
}

static void say(const char *word)
{
    puts(word);
    fflush(stdout);
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    MPI_Comm children;
    char name[32];

    sigaction(SIGTERM, &(struct sigaction){.sa_handler = signal_note, .sa_flags = (int)SA_RESETHAND}, NULL);
    if (strcmp(mode, "before-init") != 0) {
        test_open(MPI_THREAD_SINGLE);
        if (!strcmp(mode, "spawn"))
            MPI_Comm_spawn(arguments[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
        MPI_Barrier(WORLD);
    }
    say("ready");
    while (!signalled)
        usleep(1000);
    if (rank % 2)
        _exit(1);
    say("saving");
    while (access("go", F_OK))
        usleep(1000);
    say("saved");
    snprintf(name, sizeof name, "saved-%d", getpid());
    fclose(fopen(name, "w"));
    return 0;
}
