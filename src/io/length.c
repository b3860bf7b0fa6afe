#include "io/length.h"

#include "base/error.h"
#include "base/memory.h"
#include "io/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { ZEROS_AT_ONCE = 1 << 20, LEAST_ALLOCATION = 4 << 10 };

/* A network file system would otherwise answer from what it remembers. */
int64_t length_get(const struct disk *disk, int64_t endless)
{
    struct statx facts;

    if (TEMP_FAILURE_RETRY(
            statx(disk->descriptor, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_TYPE | STATX_SIZE, &facts)) < 0)
        return -1;
    if (S_ISBLK(facts.stx_mode))
        return lseek(disk->descriptor, 0, SEEK_END);
    return S_ISREG(facts.stx_mode) ? (int64_t)facts.stx_size : endless;
}

static int growth_check(const struct disk *disk, int64_t length)
{
    int64_t present = length_get(disk, 0);

    return present < 0 ? errno : length > present && length > disk_limit(disk) ? EFBIG : 0;
}

/* The check also renews the length that an NFS client remembers. It skips a truncation to that. */
int length_set(const struct disk *disk, int64_t length)
{
    TRY(growth_check(disk, length));
    return TEMP_FAILURE_RETRY(ftruncate(disk->descriptor, length)) < 0 ? errno : 0;
}

/* tmpfs undoes an allocation that a signal interrupts, so under a fast timer only a shorter one gets anywhere. */
static int allocate(const struct disk *disk, int64_t length)
{
    for (int64_t done = 0, step = length; done < length;) {
        if (fallocate(disk->descriptor, 0, done, MIN(step, length - done)) == 0)
            done += MIN(step, length - done);
        else if (errno == EINTR)
            step = MAX(step / 2, LEAST_ALLOCATION);
        else
            return errno;
    }
    return 0;
}

/* Whatever another process writes meanwhile, appending overwrites none of it. */
static int append_zeros(const struct disk *disk, int64_t length)
{
    char *zeros = memory_zeroed(1, ZEROS_AT_ONCE);
    int64_t present;

    while ((present = length_get(disk, length)) >= 0 && present < length)
        if (pwritev2(disk->descriptor, &(struct iovec){zeros, MIN(length - present, ZEROS_AT_ONCE)}, 1, 0, RWF_APPEND) <
                0 &&
            errno != EINTR)
            break;

    int failure = present < length ? errno : 0;

    free(zeros);
    return failure;
}

static int extend(const struct disk *disk, int64_t length)
{
    int64_t present = length_get(disk, length);

    return present < 0 ? errno : present < length ? length_set(disk, length) : 0;
}

/* Where the kernel cannot allocate, posix_fallocate would write zeros over bytes that it has found to be zero, and
 * that another process may have written since. NFS cannot append safely either, so there the file is only extended,
 * under a lock that keeps writers from beyond its new end. */
int length_reserve(struct disk *disk, int64_t length)
{
    TRY(growth_check(disk, length));

    int failure = allocate(disk, length);

    if (failure != EOPNOTSUPP && failure != ENOSYS)
        return failure;
    TRY(range_enter(disk, WRITING, MIN(length, OFFSET_LIMIT - 1), OFFSET_LIMIT, false));
    failure = disk->caching == CACHING_NFS ? extend(disk, length) : append_zeros(disk, length);
    range_leave(disk);
    return failure;
}
