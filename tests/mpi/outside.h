/*
 * Ways for ranks and threads to wait for one another outside MPI, and with no clock: on pipes, or until the kernel says
 * that a thread sleeps. A test built on these fails by hanging, so a job that is ended names the case that it was in.
 */
#pragma once

#include "check.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <unistd.h>

enum { MOST_RANKS = 8 };

static struct {
    int pid, pipe, unread;
} peers[MOST_RANKS];
static int own_pipe[2];
static char case_name[160];

static inline void case_report(int signal_number)
{
    ssize_t written = write(STDERR_FILENO, case_name, strlen(case_name));

    _exit(written < 0 ? 1 : 128 + signal_number);
}

__attribute__((format(printf, 1, 2))) static inline void case_begin(const char *format, ...)
{
    char text[sizeof case_name - 32];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    snprintf(case_name, sizeof case_name, "rank %d was in %s\n", rank, text);
}

static inline bool progress_is(const char *mode)
{
    const char *chosen = getenv("GODWIT_PROGRESS");

    return !strcmp(chosen ? chosen : "independent", mode);
}

/* Names a CPU of the launcher's, so that offload does not fall back on a machine with no spare core. */
static inline void offload_to_last_cpu(void)
{
    cpu_set_t cpus;
    char name[16];
    int cpu = CPU_SETSIZE - 1;

    CHECK(sched_getaffinity(getppid(), sizeof cpus, &cpus) == 0);
    while (!CPU_ISSET(cpu, &cpus))
        cpu--;
    snprintf(name, sizeof name, "%d", cpu);
    setenv("GODWIT_OFFLOAD_CPU", name, 0);
}

/* Collective. Each rank reads one pipe, which the others open through /proc. */
static inline void pipes_open(void)
{
    int ends[MOST_RANKS][2];

    CHECK(size <= MOST_RANKS && pipe(own_pipe) == 0);
    signal(SIGTERM, case_report);
    MPI_Allgather((int[]){getpid(), own_pipe[1]}, 2, MPI_INT, ends, 2, MPI_INT, WORLD);
    for (int peer = 0; peer < size; peer++) {
        char path[64];

        snprintf(path, sizeof path, "/proc/%d/fd/%d", ends[peer][0], ends[peer][1]);
        peers[peer].pid = ends[peer][0];
        peers[peer].pipe = open(path, O_WRONLY);
        CHECK(peers[peer].pipe >= 0);
    }
}

static inline void pipe_tell(int peer)
{
    CHECK_EQUAL(write(peers[peer].pipe, &rank, sizeof rank), sizeof rank);
}

/* With no progress thread, a fabric repeats a lost datagram, and sends what had to wait, only during MPI calls. */
static inline bool fabric_needs_calls(void)
{
    const char *transport = getenv("GODWIT_TRANSPORT");
    int opened, closed;

    if (!progress_is("manual") || !transport || strcmp(transport, "ofi") != 0)
        return false;
    MPI_Initialized(&opened);
    MPI_Finalized(&closed);
    return opened && !closed;
}

static inline void pipe_await(int peer)
{
    while (!peers[peer].unread) {
        int teller, found;

        while (fabric_needs_calls() && !poll(&(struct pollfd){.fd = own_pipe[0], .events = POLLIN}, 1, 100))
            MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
        CHECK_EQUAL(read(own_pipe[0], &teller, sizeof teller), sizeof teller);
        peers[teller].unread++;
    }
    peers[peer].unread--;
}

static inline void pipe_barrier(void)
{
    for (int peer = 0; peer < size; peer++)
        pipe_tell(peer);
    for (int peer = 0; peer < size; peer++)
        pipe_await(peer);
}

/* Copies the value of one line of a thread's status file. */
static inline void thread_status(int thread_id, const char *key, char value[static 64])
{
    char line[256];

    snprintf(line, sizeof line, "/proc/%d/status", thread_id);

    FILE *file = fopen(line, "r");

    CHECK(file);
    do
        CHECK(fgets(line, sizeof line, file));
    while (strncmp(line, key, strlen(key)) != 0);
    CHECK_EQUAL(sscanf(line + strlen(key), "%63s", value), 1);
    fclose(file);
}

/* It looks more than once, since a thread also sleeps for a moment when it meets another at a lock. */
static inline void await_sleep(int thread_id)
{
    for (int sightings = 0; sightings < 3;) {
        char state[64];

        usleep(100);
        thread_status(thread_id, "State:", state);
        sightings = *state == 'S' ? sightings + 1 : 0;
    }
}
