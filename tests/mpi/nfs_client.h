/*
 * A mock of Linux's NFS client, in front of the C library. Each descriptor that is asked for its file system becomes a
 * client with a cache of its own, and the real file is the server's. As in the kernel:
 *
 *   - pages and the length are kept until a lock is taken, and a forced statx renews the length;
 *   - writes stay in the cache until an unlock, a sync or closing;
 *   - with no lock held, a write is widened to its pages;
 *   - a truncation to the remembered length does nothing, and there is no fallocate;
 *   - O_DIRECT bypasses all of it.
 *
 * Also, every second call is interrupted, and reads and writes are short.
 */
#pragma once

#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum { PAGE = 4096, MOST_BYTES = 8 * PAGE, MOST_DESCRIPTORS = 256 };

static enum mount { LOCKS_SHARED, LOCKS_LOCAL, LOCKS_REFUSED, MOUNTS } mount;

/* If it is set, it counts the processes that are under a lock or in a bypass, and there must be only one. */
static atomic_int *inside;

static struct client {
    char data[MOST_BYTES];
    bool dirty[MOST_BYTES], cached[MOST_BYTES / PAGE];
    bool locked, direct;
    off_t length;
} * clients[MOST_DESCRIPTORS];

static struct client *client_of(int descriptor)
{
    return descriptor >= 0 && descriptor < MOST_DESCRIPTORS ? clients[descriptor] : NULL;
}

static int refused(int cause)
{
    errno = cause;
    return -1;
}

static bool interrupted(int descriptor)
{
    static _Thread_local unsigned calls;

    return client_of(descriptor) && calls++ % 2 && refused(EINTR);
}

static void write_back(int descriptor)
{
    struct client *client = client_of(descriptor);

    for (off_t at = 0, end; client && at < MOST_BYTES; at = end + 1) {
        for (end = at; end < MOST_BYTES && client->dirty[end]; end++)
            client->dirty[end] = false;
        CHECK(end == at || syscall(SYS_pwrite64, descriptor, client->data + at, end - at, at) == end - at);
    }
}

static void page_fetch(int descriptor, off_t page)
{
    struct client *client = clients[descriptor];

    if (client->cached[page])
        return;
    memset(client->data + page * PAGE, 0, PAGE);
    syscall(SYS_pread64, descriptor, client->data + page * PAGE, PAGE, page * PAGE);
    client->cached[page] = true;
}

EXPORTED int fstatfs(int descriptor, struct statfs *system)
{
    CHECK(descriptor < MOST_DESCRIPTORS && syscall(SYS_fstatfs, descriptor, system) == 0);
    system->f_type = 0x6969;
    clients[descriptor] = calloc(1, sizeof(struct client));
    clients[descriptor]->length = lseek(descriptor, 0, SEEK_END);
    return 0;
}

/* It moves no more than the rest of one page. */
static ssize_t client_move(int descriptor, bool writes, struct iovec part, off_t offset)
{
    struct client *client = clients[descriptor];
    off_t first = offset / PAGE * PAGE, end = offset + (off_t)part.iov_len;

    end = end < first + PAGE ? end : first + PAGE;
    if (interrupted(descriptor))
        return -1;
    if (client->direct)
        return syscall(writes ? SYS_pwrite64 : SYS_pread64, descriptor, part.iov_base, end - offset, offset);
    CHECK(end <= MOST_BYTES);
    page_fetch(descriptor, offset / PAGE);
    if (!writes) {
        end = end < client->length ? end : client->length > offset ? client->length : offset;
        memcpy(part.iov_base, client->data + offset, end - offset);
        return end - offset;
    }
    memcpy(client->data + offset, part.iov_base, end - offset);
    client->length = end > client->length ? end : client->length;
    for (off_t at = first; at < first + PAGE && at < client->length; at++)
        client->dirty[at] |= !client->locked || (at >= offset && at < end);
    return end - offset;
}

EXPORTED ssize_t preadv(int descriptor, const struct iovec *parts, int count, off_t offset)
{
    return client_of(descriptor) ? client_move(descriptor, false, *parts, offset)
                                 : syscall(SYS_preadv, descriptor, parts, count, offset, 0);
}

EXPORTED ssize_t pwritev(int descriptor, const struct iovec *parts, int count, off_t offset)
{
    return client_of(descriptor) ? client_move(descriptor, true, *parts, offset)
                                 : syscall(SYS_pwritev, descriptor, parts, count, offset, 0);
}

static void state_set(bool *state, bool on)
{
    if (inside && on != *state) {
        CHECK_EQUAL(atomic_fetch_add(inside, on ? 1 : -1), !on);
        usleep(100);
    }
    *state = on;
}

static int client_lock(int descriptor, int command, struct flock *range)
{
    struct client *client = clients[descriptor];

    if (mount == LOCKS_REFUSED)
        return refused(ENOLCK);
    if (interrupted(descriptor))
        return -1;
    write_back(descriptor);
    if (command != F_OFD_GETLK && range->l_type == F_UNLCK)
        state_set(&client->locked, false);
    if (mount == LOCKS_SHARED && syscall(SYS_fcntl, descriptor, command, range) < 0)
        return -1;
    if (command == F_OFD_GETLK && mount == LOCKS_LOCAL)
        range->l_type = F_UNLCK;
    if (command == F_OFD_GETLK || range->l_type == F_UNLCK)
        return 0;
    state_set(&client->locked, true);
    memset(client->cached, false, sizeof client->cached);
    client->length = lseek(descriptor, 0, SEEK_END);
    return 0;
}

EXPORTED int fcntl(int descriptor, int command, ...)
{
    va_list rest;

    va_start(rest, command);

    void *argument = va_arg(rest, void *);

    va_end(rest);
    if (client_of(descriptor) && command == F_SETFL) {
        state_set(&clients[descriptor]->direct, (intptr_t)argument & O_DIRECT);
        return 0;
    }
    if (client_of(descriptor) && (command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW))
        return client_lock(descriptor, command, argument);
    return (int)syscall(SYS_fcntl, descriptor, command, argument);
}

EXPORTED int statx(int descriptor, const char *path, int flags, unsigned mask, struct statx *facts)
{
    struct client *client = client_of(descriptor);

    if (interrupted(descriptor) || syscall(SYS_statx, descriptor, path, flags, mask, facts) < 0)
        return -1;
    if (client && flags & AT_STATX_FORCE_SYNC)
        client->length = (off_t)facts->stx_size;
    if (client)
        facts->stx_size = client->length;
    return 0;
}

EXPORTED int ftruncate(int descriptor, off_t length)
{
    struct client *client = client_of(descriptor);

    if (interrupted(descriptor))
        return -1;
    if (client && client->length == length)
        return 0;
    if (client)
        client->length = length;
    return (int)syscall(SYS_ftruncate, descriptor, length);
}

EXPORTED int fallocate(int descriptor, int mode, off_t offset, off_t length)
{
    (void)mode, (void)offset, (void)length;
    return interrupted(descriptor) ? -1 : refused(EOPNOTSUPP);
}

EXPORTED int fdatasync(int descriptor)
{
    if (interrupted(descriptor))
        return -1;
    write_back(descriptor);
    return 0;
}

EXPORTED int close(int descriptor)
{
    if (client_of(descriptor)) {
        write_back(descriptor);
        free(clients[descriptor]);
        clients[descriptor] = NULL;
    }
    return (int)syscall(SYS_close, descriptor);
}
