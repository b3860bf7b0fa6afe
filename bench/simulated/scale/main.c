/*
 * What a simulated job of many ranks costs its rank 0.
 *
 *     scale_simulated [RANKS ...]
 *
 * The jobs have 1,000, 10,000 and 100,000 ranks unless given, placed in blocks and then cyclically. Rank 0 runs the
 * real core that lies under MPI_Init, MPI_Comm_split, MPI_Comm_dup, MPI_Isend and MPI_Finalize. The launcher, the
 * network and all other ranks are the stand-ins of others.h. So a time is this rank's computing, with its peers' half
 * of each message, and holds no wait for a launcher or a network. The kernel's memory for sockets is not counted.
 *
 * In the split all ranks choose one color and random keys, which is the longest sort. The all-to-all swaps 8 bytes,
 * 8 KiB and 64 KiB with up to 10,000 peers. The status is 1 if data is wrong, an idle peer takes 2 KiB, or the number
 * of requests to the launcher follows the size of a large job.
 */
#include "../../../tests/mpi/heap.h"
#include "../../../tests/random.h"
#include "others.h"

#include "base/clock.h"
#include "base/text.h"
#include "coll/coll.h"
#include "comm/create.h"
#include "p2p/engine.h"
#include "p2p/p2p.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PEERS_MOST = 10000, PEERS_AT_ONCE = 32, LONGEST = 64 << 10, IDLE_PEER_LIMIT = 2048 };
enum { LARGE_JOB = 2000, REQUEST_LIMIT = 20 };

static const size_t lengths[] = {8, 8 << 10, LONGEST};
static uint8_t outgoing[PEERS_MOST + 1 + LONGEST], incoming[PEERS_AT_ONCE][LONGEST];
static uint64_t seed = 1;

static void require(bool condition, const char *failure)
{
    if (!condition)
        error_fatal("%s", failure);
}

static void succeed(int error)
{
    require(error == OK, error_explanation());
}

/* As comm_split lays them out. */
static void choices_fill(void *data, size_t bytes)
{
    struct choice {
        uint64_t context;
        int color, key;
    } *choices = memset(data, 0, bytes);

    for (size_t i = 0; i < bytes / sizeof *choices; i++)
        choices[i].key = 1 + random_below(&seed, 1 << 30);
}

/* Since the last call. */
static double milliseconds(void)
{
    static int64_t before;
    int64_t since = before;

    before = clock_now();
    return (double)(before - since) / MILLISECOND;
}

static double resident_mib(void)
{
    char line[FILE_LINE_LIMIT];
    double own = strtod(file_line("/proc/self", "status", "RssAnon:", line), NULL);

    return (own + strtod(file_line("/proc/self", "status", "RssShmem:", line), NULL)) / 1024;
}

static void mpi_open(void)
{
    datatype_open();
    succeed(engine_open());
    succeed(coll_open());
    comm_open();
}

static void split(void)
{
    struct comm *comm;

    succeed(comm_split(comm_world, 0, 0, &comm));
    WAIT_UNTIL(mirror_is_idle());
    require(comm && comm->team.local.size == job.size && comm->team.rank == 0, "the split made a wrong group.");
    comm_free(comm);
}

static void duplicate(void)
{
    struct comm *comm;

    succeed(comm_dup(comm_world, &comm));
    WAIT_UNTIL(mirror_is_idle());
    comm_free(comm);
}

/* A message comes back with this rank for its source, so the tag tells the peer. */
static void swap(int first, int count, size_t bytes)
{
    struct team *team = &comm_world->team;
    struct request *receives[PEERS_AT_ONCE], *sends[PEERS_AT_ONCE];

    for (int i = 0, peer = first; i < count; i++, peer++) {
        receives[i] =
            receive_begin(team, envelope_wanted(team, CHANNEL_USER, 0, peer), buffer_of_bytes(incoming[i], bytes));
        sends[i] = send_post(team, address_in(team, CHANNEL_USER, peer, peer), buffer_of_bytes(outgoing + peer, bytes),
                             SEND_STANDARD);
    }
    for (int i = 0; i < count; i++) {
        succeed(p2p_complete(receives[i], NULL));
        succeed(p2p_complete(sends[i], NULL));
        require(!memcmp(incoming[i], outgoing + first + i, bytes), "a message came back changed.");
    }
}

static void all_to_all(int peers)
{
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        for (int first = 1; first <= peers; first += PEERS_AT_ONCE)
            swap(first, MIN(PEERS_AT_ONCE, peers + 1 - first), lengths[i]);
}

static void job_run(int ranks, bool cyclic)
{
    const volatile long *requests = launcher_start(ranks, cyclic);
    int peers = MIN(ranks - 1, PEERS_MOST);

    for (size_t at = 0; at < sizeof outgoing; at++)
        outgoing[at] = (uint8_t)random_next(&seed);
    memset(incoming, 1, sizeof incoming);
    /* No thread then shares the mirror, and no RDMA device is sought. */
    setenv("GODWIT_PROGRESS", "manual", true);
    setenv("GODWIT_TRANSPORT", "shm,tcp", true);
    setenv("GODWIT_INTERFACES", "lo", true);
    printf("%7d  %-9s", ranks, cyclic ? "cyclic" : "block");

    double resident_before = resident_mib();

    lock_enter();
    milliseconds();
    mpi_open();
    printf(" %8.2f", milliseconds());

    double resident_at_start = resident_mib() - resident_before;

    mirror_open(choices_fill);
    milliseconds();
    split();
    printf(" %8.2f", milliseconds());
    duplicate();
    printf(" %8.2f", milliseconds());

    long heap_before = allocated();

    all_to_all(peers);

    long each = (allocated() - heap_before) / peers;
    double resident_at_end = resident_mib() - resident_before;

    milliseconds();
    engine_settle();
    job.has_finalized = true;
    engine_close();
    lock_leave();
    printf(" %8.2f %9ld %9.2f %9.2f %7d %10ld\n", milliseconds(), *requests, resident_at_start, resident_at_end, peers,
           each);
    require(ranks < LARGE_JOB || each < IDLE_PEER_LIMIT, "an idle peer takes too much memory.");
    require(ranks < LARGE_JOB || *requests < REQUEST_LIMIT, "the launcher gets too many requests.");
}

/* MPI starts once in a process. */
static bool job_succeeds(int ranks, bool cyclic)
{
    int status;

    fflush(stdout);

    pid_t child = fork();

    if (!child) {
        job_run(ranks, cyclic);
        exit(0);
    }
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

int main(int count, char **arguments)
{
    static char *usual[] = {"1000", "10000", "100000", NULL};

    puts("Simulated: one real rank, with stand-ins for the launcher, the network and all other ranks.\n"
         "                   Milliseconds:                        Launcher Resident MiB:              Heap bytes\n"
         "  Ranks  Placement    start    split      dup finalize  requests  at start    at end   Peers     a peer");
    for (char **word = count > 1 ? arguments + 1 : usual; *word; word++) {
        char *end;
        long ranks = strtol(*word, &end, 10);

        if (*end || ranks < 2L * NODE_RANKS || ranks > 1 << 20)
            error_fatal("\"%s\" is no number of ranks. Give one from %d to %d.", *word, 2 * NODE_RANKS, 1 << 20);
        if (!job_succeeds((int)ranks, false) || !job_succeeds((int)ranks, true))
            return 1;
    }
    return 0;
}
