#include "cmd/mpiexec/readers.h"

#include "base/clock.h"
#include "base/error.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/mpiexec/placement.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A rank may never read, or only after the others have read all. They may get this far ahead of it. */
enum { LEAD_LIMIT = 256 << 20, BLOCK = 64 * 1024, BACKGROUND_RECHECK = 200 * MILLISECOND };

static struct branch {
    int fd;
    size_t written; /* of `backlog` */
} * branches;
static int branch_count, source_fd = -1, *rank_ends;
static struct text backlog;

bool readers_include(int rank)
{
    return !strcmp(options.readers, "all") || ranges_hold(options.readers, rank);
}

bool readers_need_copies(void)
{
    return !strcmp(options.readers, "all") || ranges_highest(options.readers) > 0;
}

void readers_add(int fd)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    branches = memory_resize(branches, (size_t)branch_count + 1, sizeof *branches);
    branches[branch_count++] = (struct branch){fd, 0};
}

int readers_open(void)
{
    if (ranges_highest(options.readers) >= placement.ranks)
        return FAIL(ERR_ARG, "--stdin names rank %d, but the last is %d.", ranges_highest(options.readers),
                    placement.ranks - 1);
    if (!readers_need_copies())
        return OK;
    rank_ends = memory_zeroed((size_t)placement.own_count + 1, sizeof *rank_ends);
    for (int i = 0; i < placement.own_count; i++) {
        int ends[2] = {-1, -1};

        if (readers_include(placement.own_ranks[i]) && pipe2(ends, O_CLOEXEC))
            return FAIL(ERR_OTHER, "cannot make a pipe for --stdin: %s. Check ulimit -n.", strerror(errno));
        rank_ends[i] = ends[0];
        if (ends[1] >= 0)
            readers_add(ends[1]);
    }
    return OK;
}

int readers_take_end(int rank)
{
    /* The keeper's copies of the other ends would keep the input from ending. */
    while (branch_count)
        close(branches[--branch_count].fd);
    return rank_ends ? rank_ends[placement.places[rank].local_rank] : -1;
}

void readers_start(int source)
{
    source_fd = source;
    for (int i = 0; i < placement.own_count; i++)
        descriptor_close(&rank_ends[i]);
}

static void source_read(void *unused)
{
    static char block[BLOCK];

    (void)unused;
    if (input_is_barred(source_fd))
        return;
    ssize_t count = read(source_fd, block, sizeof block);
    if (count > 0)
        text_append(&backlog, block, (size_t)count);
    else if (!count || errno != EAGAIN)
        descriptor_close(&source_fd);
}

static void branch_write(void *subject)
{
    struct branch *branch = subject;
    ssize_t count = write(branch->fd, backlog.bytes + branch->written, backlog.length - branch->written);

    if (count >= 0)
        branch->written += (size_t)count;
    else if (errno != EAGAIN)
        descriptor_close(&branch->fd);
}

void readers_watch(void)
{
    size_t taken = backlog.length;
    bool is_wanted = false;

    for (int i = 0; i < branch_count; i++) {
        struct branch *branch = &branches[i];

        if (branch->fd < 0)
            continue;
        taken = MIN(taken, branch->written);
        is_wanted |= branch->written == backlog.length;
        if (branch->written < backlog.length)
            loop_watch(branch->fd, POLLOUT, branch_write, branch);
        else if (source_fd < 0)
            descriptor_close(&branch->fd);
    }
    /* Dropping moves the rest, so it waits until that is the smaller part. */
    if (taken && taken >= backlog.length / 2) {
        text_drop(&backlog, taken);
        for (int i = 0; i < branch_count; i++)
            branches[i].written -= taken;
        taken = 0;
    }
    if (!is_wanted || source_fd < 0 || backlog.length - taken >= LEAD_LIMIT)
        return;
    if (input_is_barred(source_fd))
        loop_due(clock_now() + BACKGROUND_RECHECK);
    else
        loop_watch(source_fd, POLLIN, source_read, NULL);
}
