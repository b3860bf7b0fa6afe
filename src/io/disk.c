/* A write makes a system call for each run of the file and touches no byte between them, so it needs neither locks nor
 * the right to read. A read of runs that lie close together takes them all in one call, and picks them out. Memory in
 * long runs is handed to the kernel as a vector; any other is packed. */
#include "io/disk.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    BATCH_BYTES = 1 << 20, /* bounds the lists of strips, the sieve and the packed copy */
    SIEVE_GAP = 8 << 10,   /* copying this much costs about as much as a system call */
    LONG_RUN = BATCH_BYTES / IOV_MAX * 2,
};

int disk_fail(int failure, const char *verb, const char *name)
{
    static const struct {
        int failures[4], class;
        const char *remedy;
    } kinds[] = {
        {{ENOENT}, ERR_NO_SUCH_FILE, "Check the path and the working folder; MPI_MODE_CREATE makes a new file"},
        {{EEXIST}, ERR_FILE_EXISTS, "Delete it first, or leave out MPI_MODE_EXCL"},
        {{EACCES, EPERM}, ERR_ACCESS, "Check the permissions of the file and its folders"},
        {{EROFS}, ERR_READ_ONLY, "Use a file system that can be written"},
        {{ENOSPC}, ERR_NO_SPACE, "Free some space, or use another file system"},
        {{EDQUOT, EFBIG}, ERR_QUOTA, "Check the quota and ulimit -f"},
        {{ENAMETOOLONG, ENOTDIR, EISDIR, ELOOP}, ERR_BAD_FILE, "Give the path of a file"},
        {{ESPIPE}, ERR_BAD_FILE, "Use a file that can be entered at any offset"},
        {{EBUSY, ETXTBSY}, ERR_FILE_IN_USE, "Wait until it is no longer in use"},
        {{ENOLCK, ENOSYS}, ERR_UNSUPPORTED_OPERATION, "Mount the file system with support for locks"},
        {{EFAULT},
         ERR_BUFFER,
         "The buffer is not all memory that the call can use: check its address, count and datatype"},
        {{ENOMEM}, ERR_NO_MEM, "Give the job more memory"},
    };
    const char *remedy = "Check the file system and this process's limits";
    int class = ERR_IO;

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (size_t j = 0; j < COUNT_OF(kinds[i].failures); j++)
            if (kinds[i].failures[j] == failure) {
                class = kinds[i].class;
                remedy = kinds[i].remedy;
            }
    return FAIL(class, "cannot %s \"%s\": %s. %s.", verb, name, strerror(failure), remedy);
}

int64_t disk_limit(const struct disk *disk)
{
    struct rlimit size;

    return disk->is_regular && getrlimit(RLIMIT_FSIZE, &size) == 0 ? (int64_t)MIN(size.rlim_cur, INT64_MAX) : INT64_MAX;
}

/* A client of a server on its own host may pass the bypass on to a file system that wants it aligned. */
static bool bypass_abandon(const struct disk *disk)
{
    return disk->is_direct && fcntl(disk->descriptor, F_GETFL) & O_DIRECT && fcntl(disk->descriptor, F_SETFL, 0) == 0;
}

/* The kernel may move less than it is asked to, and never more than 2 GiB. */
static struct outcome move_vector(const struct disk *disk, enum direction way, struct iovec *parts, int count,
                                  int64_t offset, int64_t limit)
{
    struct outcome done = {0};

    while (count) {
        if (way == WRITING && offset + done.bytes >= limit)
            return (struct outcome){done.bytes, EFBIG};

        ssize_t moved = (way == WRITING ? pwritev : preadv)(disk->descriptor, parts, count, offset + done.bytes);

        if (moved < 0 && (errno == EINTR || (errno == EINVAL && bypass_abandon(disk))))
            continue;
        if (moved <= 0)
            return (struct outcome){done.bytes, moved ? errno : way == WRITING ? ENOSPC : 0};
        done.bytes += moved;
        for (; count && (size_t)moved >= parts->iov_len; count--)
            moved -= parts++->iov_len;
        if (count)
            *parts = (struct iovec){address_add(parts->iov_base, moved), parts->iov_len - moved};
    }
    return done;
}

struct outcome disk_move_run(const struct disk *disk, enum direction way, void *memory, int64_t offset, int64_t bytes,
                             int64_t limit)
{
    return move_vector(disk, way, &(struct iovec){memory, bytes}, 1, offset, limit);
}

struct mover {
    const struct disk *disk;
    struct stretch stretch;
    int64_t limit;
    struct outcome done;
    bool long_in_memory;
    struct strips in_file, in_memory;
    char *scratch;
};

static char *mover_scratch(struct mover *mover)
{
    return mover->scratch ? mover->scratch : (mover->scratch = memory_resize(NULL, 1, BATCH_BYTES));
}

static struct outcome move_gathered(struct mover *mover, int64_t offset)
{
    struct iovec parts[IOV_MAX];
    int count = 0;

    for (int64_t i = 0; i < mover->in_memory.count; i++) {
        struct strip strip = mover->in_memory.items[i];

        for (int64_t run = 0; run < strip.count; run++)
            parts[count++] =
                (struct iovec){address_add(mover->stretch.data.base, strip.offset + run * strip.stride), strip.bytes};
    }
    return move_vector(mover->disk, mover->stretch.way, parts, count, offset, mover->limit);
}

/* The buffer's next bytes, which are one run in the file. */
static struct outcome move_next(struct mover *mover, int64_t offset, int64_t bytes)
{
    struct buffer data = mover->stretch.data;
    enum direction way = mover->stretch.way;
    int64_t first = mover->done.bytes;

    if (buffer_is_direct(data))
        return disk_move_run(mover->disk, way, address_add(buffer_start(data), first), offset, bytes, mover->limit);
    if (mover->long_in_memory) {
        strips_list(&mover->in_memory, data.type, 0, first, bytes);
        if (mover->in_memory.runs <= IOV_MAX)
            return move_gathered(mover, offset);
    }
    if (way == WRITING)
        buffer_pack(data, first, mover_scratch(mover), bytes);

    struct outcome moved = disk_move_run(mover->disk, way, mover_scratch(mover), offset, bytes, mover->limit);

    if (way == READING)
        buffer_unpack(data, first, mover->scratch, moved.bytes);
    return moved;
}

static void move_runs(struct mover *mover)
{
    for (int64_t i = 0; i < mover->in_file.count; i++) {
        struct strip strip = mover->in_file.items[i];

        for (int64_t run = 0; run < strip.count; run++) {
            struct outcome moved = move_next(mover, strip.offset + run * strip.stride, strip.bytes);

            mover->done = (struct outcome){mover->done.bytes + moved.bytes, moved.failure};
            if (moved.bytes < strip.bytes)
                return;
        }
    }
}

static void sieve(struct mover *mover, int64_t position, int64_t bytes, int64_t offset, int64_t span)
{
    const struct view *view = mover->stretch.view;
    struct outcome read = disk_move_run(mover->disk, READING, mover_scratch(mover), offset, span, 0);

    if (read.bytes < span) {
        bytes = view_reach(view, position, position + bytes, offset + read.bytes) - position;
        strips_list(&mover->in_file, view->tile, view->displacement, position, bytes);
    }
    strips_copy(&mover->in_file, READING, mover->scratch, offset, mover->stretch.data, mover->done.bytes);
    mover->done = (struct outcome){mover->done.bytes + bytes, read.failure};
}

/* False if it fell short. */
static bool move_batch(struct mover *mover, bool may_sieve)
{
    const struct stretch *stretch = &mover->stretch;
    const struct view *view = stretch->view;
    int64_t before = mover->done.bytes, position = stretch->position + before, bytes = stretch->bytes - before;
    int64_t offset = view_offset(view, position);

    if (may_sieve)
        bytes = view_reach(view, position, position + MIN(bytes, BATCH_BYTES), offset + BATCH_BYTES) - position;
    else if (!view->tile->contiguous || !buffer_is_direct(stretch->data))
        bytes = MIN(bytes, BATCH_BYTES);
    strips_list(&mover->in_file, view->tile, view->displacement, position, bytes);

    int64_t span = strip_end(&mover->in_file.items[mover->in_file.count - 1]) - offset, runs = mover->in_file.runs;

    if (may_sieve && runs > 1 && span / runs <= SIEVE_GAP)
        sieve(mover, position, bytes, offset, span);
    else
        move_runs(mover);
    return mover->done.bytes == before + bytes;
}

struct outcome disk_move(const struct disk *disk, const struct stretch *stretch)
{
    const struct datatype *type = stretch->data.type;
    struct mover mover = {disk, .stretch = *stretch, stretch->way == WRITING ? disk_limit(disk) : 0};
    bool may_sieve = stretch->way == READING && !stretch->view->tile->contiguous &&
                     view_rises(stretch->view, stretch->position, stretch->bytes);

    mover.long_in_memory = !type->contiguous && buffer_is_on_host(stretch->data) &&
                           type->size / strips_survey(&type->shape).runs >= LONG_RUN;
    while (mover.done.bytes < stretch->bytes && move_batch(&mover, may_sieve))
        ;
    free(mover.in_file.items);
    free(mover.in_memory.items);
    free(mover.scratch);
    return mover.done;
}
