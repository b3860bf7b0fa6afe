/* Linux's NFS client keeps pages and lengths for as long as it likes, and widens a write to the whole of a cached page,
 * over what another node may have written there. A lock cures both, even one that the mount keeps to itself: taking it
 * drops the cache, no write is widened under it, and releasing it sends what was written. Where there is no lock to be
 * had, the access bypasses the cache. See nfs(5). */
#include "io/cache.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum caching caching_of(int descriptor)
{
    /* From statfs(2); older kernel headers lack some. */
    enum { NFS = 0x6969, FUSE = 0x65735546, PLAN_9 = 0x01021997 };
    const uint32_t cifs = 0xff534d42, smb2 = 0xfe534d42;
    struct statfs system;
    uint32_t type = TEMP_FAILURE_RETRY(fstatfs(descriptor, &system)) == 0 ? (uint32_t)system.f_type : 0;

    if (type == NFS)
        return CACHING_NFS;
    return type == FUSE || type == PLAN_9 || type == cifs || type == smb2 ? CACHING_LOOSE : CACHING_COHERENT;
}

static bool attributes_fetch(int folder, const char *path)
{
    struct statx facts;

    return TEMP_FAILURE_RETRY(statx(folder, path, AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &facts)) == 0;
}

/* A client trusts what it found under a name, or that it found nothing, until it sees that the folder has changed. */
void cache_forget_names(const char *path)
{
    char *copy = memory_string(path);
    const char *folder = dirname(copy);

    if (!attributes_fetch(AT_FDCWD, folder) && errno == ENOENT && strlen(folder) < strlen(path))
        cache_forget_names(folder);
    free(copy);
}

void cache_forget_data(const struct disk *disk)
{
    attributes_fetch(disk->descriptor, "");
    posix_fadvise(disk->descriptor, 0, 0, POSIX_FADV_DONTNEED);
}

/* Returns an errno. */
static int lock_command(const struct disk *disk, int command, struct flock *range)
{
    return TEMP_FAILURE_RETRY(fcntl(disk->descriptor, command, range)) < 0 ? errno : 0;
}

/* Godwit's locks have an end and no process, and last for one access. Any other may be held for good, and by this very
 * program. */
static bool is_foreign_lock_on(const struct disk *disk, struct flock range)
{
    return !lock_command(disk, F_OFD_GETLK, &range) && range.l_type != F_UNLCK && (!range.l_len || range.l_pid > 0);
}

static bool means_taken(int failure)
{
    return failure == EAGAIN || failure == EACCES;
}

/* An NFS client that waits for a lock may miss the server's word that it is free, and then asks again after 30 s. */
static int lock_by_polling(const struct disk *disk, struct flock *range, bool awaits_foreign)
{
    enum { LEAST_PAUSE = 100 * MICROSECOND, MOST_PAUSE = 20 * MILLISECOND };

    for (int64_t pause = LEAST_PAUSE;; pause = MIN(2 * pause, MOST_PAUSE)) {
        int failure = lock_command(disk, F_OFD_SETLK, range);
        struct timespec span = clock_span(pause);

        if (!means_taken(failure) || (!awaits_foreign && is_foreign_lock_on(disk, *range)))
            return failure;
        nanosleep(&span, NULL);
    }
}

static int lock_surely(const struct disk *disk, struct flock *range)
{
    return disk->caching == CACHING_NFS ? lock_by_polling(disk, range, true) : lock_command(disk, F_OFD_SETLKW, range);
}

static int lock_or_bypass(struct disk *disk, struct flock *range)
{
    int failure = disk->has_no_locks ? ENOLCK : lock_by_polling(disk, range, false);

    /* It is remembered, since a lock daemon that is missing takes seconds to find so. */
    disk->has_no_locks = failure == ENOLCK || failure == ENOSYS || failure == EOPNOTSUPP;
    if (!means_taken(failure) && !disk->has_no_locks)
        return failure;
    disk->is_direct = disk->caching == CACHING_NFS;
    return disk->is_direct && fcntl(disk->descriptor, F_SETFL, O_DIRECT) < 0 ? errno : 0;
}

int range_enter(struct disk *disk, enum direction way, int64_t offset, int64_t end, bool excludes)
{
    struct flock range = {.l_type = way == WRITING ? F_WRLCK : F_RDLCK, .l_start = offset, .l_len = end - offset};

    pthread_mutex_lock(&disk->turn);

    int failure = excludes ? lock_surely(disk, &range) : lock_or_bypass(disk, &range);

    if (failure)
        range_leave(disk);
    return failure;
}

void range_leave(struct disk *disk)
{
    if (disk->is_direct)
        fcntl(disk->descriptor, F_SETFL, 0);
    else
        lock_command(disk, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    disk->is_direct = false;
    pthread_mutex_unlock(&disk->turn);
}

static struct flock marker_of(uint64_t number)
{
    return (struct flock){
        .l_type = F_WRLCK, .l_start = OFFSET_LIMIT + (int64_t)(number % (OFFSET_LIMIT - 1)), .l_len = 1};
}

bool marker_place(struct disk *disk, uint64_t number)
{
    struct flock marker = marker_of(number);

    pthread_mutex_lock(&disk->turn);
    return !lock_command(disk, F_OFD_SETLK, &marker);
}

bool marker_is_seen(const struct disk *disk, uint64_t number)
{
    struct flock marker = marker_of(number);

    return !lock_command(disk, F_OFD_GETLK, &marker) && marker.l_type != F_UNLCK;
}
