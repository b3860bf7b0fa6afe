/*
 * Godwit's own thread as the rest of a process sees it: when it exists, and that signals, fork and system work as if it
 * did not.
 *
 * run: 2
 * run: 2 GODWIT_SINGLE_COPY=off
 * run: 2 GODWIT_PROGRESS=offload
 * run: 2 GODWIT_PROGRESS=manual
 */
#include "outside.h"
#include "p2p.h"

#include <dirent.h>
#include <sys/wait.h>

/* Counts the threads beside this one, and gives the id of the last. */
static int other_threads(int *id)
{
    DIR *folder = opendir("/proc/self/task");
    int count = 0;

    CHECK(folder);
    for (struct dirent *entry; (entry = readdir(folder));) {
        int found = (int)strtol(entry->d_name, NULL, 10);

        if (found && found != own_thread_id()) {
            *id = found;
            count++;
        }
    }
    closedir(folder);
    return count;
}

static unsigned long long blocked_signals(int thread_id)
{
    char mask[64];

    thread_status(thread_id, "SigBlk:", mask);
    return strtoull(mask, NULL, 16);
}

static void check_blocks_all_but_faults(int thread_id)
{
    unsigned long long blocked = blocked_signals(thread_id);
    unsigned long long faults = 1 << SIGSEGV | 1 << SIGBUS | 1 << SIGFPE | 1 << SIGILL | 1 << SIGTRAP | 1ULL << SIGSYS;

    /* The C library keeps those between SIGSYS and SIGRTMIN for itself. */
    for (int number = 1; number <= SIGRTMAX; number++)
        if (number != SIGKILL && number != SIGSTOP && (number <= SIGSYS || number >= SIGRTMIN))
            CHECK_EQUAL(blocked >> (number - 1) & 1, !(faults >> 1 >> (number - 1) & 1));
}

static struct region out, in;

/* Rank 0 acts with an exchange pending, which rank 1 is completing. Strided data needs rank 0's progress thread for
 * that. */
static void during_exchange(void (*act)(void))
{
    MPI_Request requests[2];

    out = region_filled(STRIDED, LONG, rank);
    in = region_empty(DENSE, LONG);
    MPI_Irecv(DATA(in), !rank, 0, WORLD, &requests[0]);
    MPI_Isend(DATA(out), !rank, 0, WORLD, &requests[1]);
    pipe_barrier();
    if (rank == 0)
        act();
    if (rank == 0 && !progress_is("manual"))
        pipe_await(1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    if (rank == 1 && !progress_is("manual"))
        pipe_tell(0);
    CHECK_AND_FREE(in, !rank, LONG);
    region_free(&out);
}

static void raise_for_process(void)
{
    CHECK_EQUAL(kill(getpid(), SIGUSR1), 0);
}

/* It is blocked after MPI_Init, so the progress thread cannot have inherited that. Delivered, it would kill the
 * process. */
static void test_blocked_signal_stays_pending(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    during_exchange(raise_for_process);
    CHECK_EQUAL(sigtimedwait(&set, NULL, &(struct timespec){0}), rank == 0 ? SIGUSR1 : -1);
}

static volatile sig_atomic_t handled_by;

static void note_thread(int number)
{
    handled_by = number == SIGUSR2 ? own_thread_id() : -1;
    pipe_tell(1);
}

static void test_handler_runs_during_a_wait(void)
{
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = note_thread}, NULL);
    pipe_barrier();
    if (rank == 0) {
        message_expect(WORLD, 1, 1, SHORT);
        CHECK_EQUAL(handled_by, own_thread_id());
    } else {
        await_sleep(peers[0].pid);
        kill(peers[0].pid, SIGUSR2);
        pipe_await(0);
        await_sleep(peers[0].pid);
        message_send(WORLD, 0, 1, SHORT);
    }
}

/* Each child spoils its copy of the buffers, and runs the exit handlers that it inherited. */
static void fork_children(void)
{
    for (int i = 0; i < 5; i++) {
        int status = -1;
        pid_t child = fork();

        if (child == 0) {
            memset(out.memory, 0, out.span);
            memset(in.memory, 0, in.span);
            exit(i);
        }
        CHECK_EQUAL(waitpid(child, &status, 0), child);
        CHECK_EQUAL(status, W_EXITCODE(i, 0));
    }
}

static void run_shell(void)
{
    CHECK_EQUAL(system("exit 7"), W_EXITCODE(7, 0)); /* NOLINT(cert-env33-c) */
}

int main(void)
{
    unsigned long long blocked = blocked_signals(own_thread_id());
    int thread = 0;

    offload_to_last_cpu();
    CHECK_EQUAL(other_threads(&thread), 0);
    test_open(MPI_THREAD_SINGLE);
    CHECK_EQUAL(blocked_signals(own_thread_id()), blocked);
    pipes_open();

    case_begin("signals");
    test_blocked_signal_stays_pending();
    test_handler_runs_during_a_wait();
    case_begin("fork and system");
    during_exchange(fork_children);
    during_exchange(run_shell);

    CHECK_EQUAL(other_threads(&thread), !progress_is("manual"));
    if (thread)
        check_blocks_all_but_faults(thread);
    MPI_Finalize();

    /* The kernel lists a thread for a moment after it has been joined. */
    case_begin("the wait for the progress thread to end");
    while (other_threads(&thread))
        sched_yield();
    return 0;
}
