/* A memory monitor for libfabric's cache of registrations.
 *
 * libfabric's default one patches the C library, so it misses raw system calls, and it overlooks the mapping that
 * mremap replaces. This one hears from the kernel, through a userfaultfd. Mappings are watched in write-protect mode
 * with no page ever protected, so there are events but no faults. What cannot be watched is not cached. The kernel
 * has no event for shmat with SHM_REMAP.
 *
 * A thread that unmaps watched memory sleeps until its event is read, and may hold malloc's lock or libfabric's. So the
 * reader takes neither: it only lists the range as stale. A hit in the cache is checked against that list, until
 * monitor_poll hands it to libfabric. */
#include "transport/ofi/module/monitor.h"

#include "transport/ofi/module/providers.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool host_has_huge_pages(void)
{
    int file = open("/proc/sys/vm/nr_hugepages", O_RDONLY | O_CLOEXEC);
    char first = '0';

    if (file < 0)
        return false;

    bool found = read(file, &first, 1) == 1 && first != '0';

    close(file);
    return found;
}

/* Linux 5.12 gives a child its own copy of registered pages. Before that the parent lost them at its next write, unless
 * libibverbs kept them from the child. True if it has to. */
static bool keep_registered_pages_from_children(void)
{
    enum { IBV_FORK_UNNEEDED = 2 };
    static const char huge[] = "RDMAV_HUGEPAGES_SAFE";
    void *verbs = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);

    if (!verbs)
        return false;

    int (*fork_status)(void) = dlsym(verbs, "ibv_is_fork_initialized");
    int (*fork_init)(void) = dlsym(verbs, "ibv_fork_init");
    bool needed = !fork_status || fork_status() != IBV_FORK_UNNEEDED;
    /* This slows every registration, but without it those in huge pages fail, and rxd takes any that there are. */
    bool sets_huge = needed && !getenv(huge) && host_has_huge_pages() && setenv(huge, "1", true) == 0;

    if (needed)
        fork_init();
    if (sets_huge)
        unsetenv(huge);
    dlclose(verbs);
    return needed;
}

#if FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) >= FI_VERSION(1, 13)
#include <rdma/fi_ext.h>

/* For the headers of older kernels. */
#ifndef UFFD_USER_MODE_ONLY
#define UFFD_USER_MODE_ONLY 1
#endif
#ifndef UFFDIO_WRITEPROTECT
#define UFFDIO_WRITEPROTECT _IOWR(UFFDIO, 0x06, uint64_t[3])
#endif

enum {
    STALE_LIMIT = 64,
    /* A watched mapping does not merge with a new neighbour, and a process may have only 65,530. */
    WATCHED_LIMIT = 4096,
};

struct range {
    uintptr_t start, end;
};

static struct fid_mem_monitor monitor;
static bool may_cache, started;
static int events = -1, maps = -1, stop_request = -1;
static pthread_t reader;

/* Nothing that may unmap memory is called under this lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range stale[STALE_LIMIT], watched[WATCHED_LIMIT];
static int stale_count, watched_count;
static bool handing_over;
static atomic_bool has_news;

static struct range range_of(const void *address, size_t bytes)
{
    return (struct range){(uintptr_t)address, (uintptr_t)address + bytes};
}

static bool overlap(struct range a, struct range b)
{
    return a.start < b.end && b.start < a.end;
}

static void watched_remove(struct range range)
{
    for (int at = watched_count - 1; at >= 0; at--)
        if (overlap(watched[at], range))
            watched[at] = watched[--watched_count];
}

static void take_event(const struct uffd_msg *event)
{
    struct range range = event->event == UFFD_EVENT_REMAP
                             ? (struct range){event->arg.remap.from, event->arg.remap.from + event->arg.remap.len}
                             : (struct range){event->arg.remove.start, event->arg.remove.end};
    struct range *last = &stale[STALE_LIMIT - 1];

    if (event->event != UFFD_EVENT_REMOVE)
        watched_remove(range);
    if (stale_count < STALE_LIMIT)
        stale[stale_count++] = range;
    else
        *last = (struct range){MIN(last->start, range.start), MAX(last->end, range.end)};
}

/* Closing the last copy of the userfaultfd ends all watching. One left in a child would hold up the parent's munmap. */
static void close_descriptors(void)
{
    int *descriptors[] = {&events, &maps, &stop_request};

    for (size_t at = 0; at < COUNT_OF(descriptors); at++) {
        if (*descriptors[at] >= 0)
            close(*descriptors[at]);
        *descriptors[at] = -1;
    }
}

static void *read_events(void *unused)
{
    struct pollfd sources[] = {{.fd = events, .events = POLLIN}, {.fd = stop_request, .events = POLLIN}};
    struct uffd_msg event;

    while (poll(sources, COUNT_OF(sources), -1) < 0 || !sources[1].revents) {
        /* The other thread goes on as soon as its event is read, and must then wait here to look at the list. */
        pthread_mutex_lock(&lock);
        has_news = true;
        if (read(events, &event, sizeof event) == sizeof event)
            take_event(&event);
        pthread_mutex_unlock(&lock);
    }
    /* A thread that ends gives back its stack, which may be in a watched mapping. */
    close_descriptors();
    return unused;
}

/* It never fails, since efa would then open no domain. */
static int start(struct fid_mem_monitor *self)
{
    struct uffdio_api api = {
        .api = UFFD_API, .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP};

    (void)self;
    started = true;
    if (!may_cache)
        return 0;
    events = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    stop_request = eventfd(0, EFD_CLOEXEC);
    if (events < 0 || maps < 0 || stop_request < 0 || ioctl(events, UFFDIO_API, &api) != 0 ||
        pthread_create(&reader, NULL, read_events, NULL) != 0)
        close_descriptors();
    return 0;
}

static void stop(struct fid_mem_monitor *self)
{
    (void)self;
    if (events >= 0 && eventfd_write(stop_request, 1) == 0)
        pthread_join(reader, NULL);
    stale_count = watched_count = 0;
    started = false;
}

/* Pages leave a file, or System V memory, with no event. The line is "START-END rw-p OFFSET 00:00 0 NAME". */
static bool is_private_and_anonymous(const char *line)
{
    return strchr(line, ' ')[4] == 'p' && (strstr(line, " 00:00 0 ") || strstr(line, " /anon_hugepage"));
}

/* Widens a range to whole mappings, and is false if they cannot be watched. Watching only a part of one would split it,
 * and the program's mremap of the whole would then fail. */
static bool widen_to_mappings(struct range *range)
{
    char text[8192];
    size_t held = 0;
    off_t offset = 0;

    for (ssize_t got; (got = pread(maps, text + held, sizeof text - held, offset)) > 0; offset += got) {
        char *line = text, *end = text + held + got;

        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
            char *dash;
            struct range mapping = {.start = strtoul(line, &dash, 16)};

            mapping.end = strtoul(dash + 1, NULL, 16);
            *newline = '\0';
            if (mapping.end <= range->start)
                continue;
            if (!is_private_and_anonymous(line))
                return false;
            range->start = MIN(range->start, mapping.start);
            if (mapping.end >= range->end) {
                range->end = mapping.end;
                return true;
            }
        }
        held = (size_t)(end - line);
        memmove(text, line, held);
    }
    return false;
}

static bool watch(struct range range)
{
    struct uffdio_register request = {.range = {range.start, range.end - range.start}, .mode = UFFDIO_REGISTER_MODE_WP};

    return ioctl(events, UFFDIO_REGISTER, &request) == 0;
}

static int subscribe(struct fid_mem_monitor *self, const void *address, size_t bytes)
{
    struct range range = range_of(address, bytes), known = {0};

    (void)self;
    if (events < 0)
        return -FI_ENOSYS;
    pthread_mutex_lock(&lock);
    for (int at = 0; at < watched_count && !known.end; at++)
        if (watched[at].start <= range.start && range.end <= watched[at].end)
            known = watched[at];

    bool full = watched_count == WATCHED_LIMIT;

    pthread_mutex_unlock(&lock);
    /* The table only saves the search: another thread may have changed a mapping while it was being entered. */
    if (known.end && watch(known))
        return 0;
    if (full || !widen_to_mappings(&range) || !watch(range))
        return -FI_EFAULT;
    /* libfabric subscribes under a lock of its own, so there is still room. */
    pthread_mutex_lock(&lock);
    watched_remove(range);
    watched[watched_count++] = range;
    pthread_mutex_unlock(&lock);
    return 0;
}

/* Other registrations may be in the same mapping. */
static void unsubscribe(struct fid_mem_monitor *self, const void *address, size_t bytes)
{
    (void)self, (void)address, (void)bytes;
}

/* An address that one thread unmaps is free for another before the event is even queued. Until that has been read, the
 * kernel answers this empty request with EAGAIN. */
static bool has_unread_event(void)
{
    return ioctl(events, UFFDIO_WRITEPROTECT, (uint64_t[3]){0}) != 0 && errno != EINVAL;
}

static bool is_valid(struct fid_mem_monitor *self, const void *address, size_t bytes)
{
    bool valid = !has_unread_event();

    (void)self;
    pthread_mutex_lock(&lock);
    valid &= !handing_over;
    for (int at = 0; at < stale_count; at++)
        valid &= !overlap(stale[at], range_of(address, bytes));
    pthread_mutex_unlock(&lock);
    return valid;
}

/* The program may use libfabric too, and so the cache, from any thread. */
static OUT_OF_LINE void hand_over(void)
{
    struct range ranges[STALE_LIMIT];

    pthread_mutex_lock(&lock);

    int count = stale_count;

    memcpy(ranges, stale, sizeof ranges);
    stale_count = 0;
    has_news = false;
    handing_over = true;
    pthread_mutex_unlock(&lock);
    for (int at = 0; at < count; at++)
        monitor.import_ops->notify(&monitor, (void *)ranges[at].start, ranges[at].end - ranges[at].start);
    pthread_mutex_lock(&lock);
    handing_over = false;
    pthread_mutex_unlock(&lock);
}

void monitor_poll(void)
{
    if (UNLIKELY(atomic_load_explicit(&has_news, memory_order_relaxed)))
        hand_over();
}

/* libfabric refuses if the program has given it a monitor, or already has a domain that caches. */
static void import_monitor(bool caching)
{
    static struct fi_ops_mem_monitor calls = {sizeof calls, start, stop, subscribe, unsubscribe, is_valid};
    struct fid *cache;

    if (fi_open(FI_VERSION(1, 13), "mr_cache", NULL, 0, 0, &cache, NULL) != 0)
        return;
    may_cache = caching && pthread_atfork(NULL, NULL, close_descriptors) == 0;
    monitor = (struct fid_mem_monitor){.fid.fclass = FI_CLASS_MEM_MONITOR, .export_ops = &calls};
    fi_import_fid(cache, &monitor.fid, 0);
    fi_close(cache);
}

/* A libfabric that was built for debugging asserts at exit that the monitor is closed. */
__attribute__((destructor)) static void close_monitor(void)
{
    if (monitor.import_ops && !started)
        fi_close(&monitor.fid);
}

#else

/* Such a libfabric takes no monitor, so its cache is turned off by FI_MR_CACHE_MAX_COUNT. */
static void import_monitor(bool caching)
{
    (void)caching;
}

void monitor_poll(void)
{
}

#endif

void monitor_prepare(const struct fi_info *provider)
{
    static bool prepared;
    bool is_verbs = provider_has_layer(provider, "verbs");

    if (prepared || !(is_verbs || provider->domain_attr->mr_mode & FI_MR_ALLOCATED))
        return;
    prepared = true;

    /* With a cache, such a child would lack every buffer that was ever sent, and what shares a page with one. */
    bool children_lack_pages = is_verbs && keep_registered_pages_from_children();

    if (!getenv("FI_MR_CACHE_MONITOR"))
        import_monitor(!children_lack_pages);
}
