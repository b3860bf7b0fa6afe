/* Registered memory. A region that peers may reach has a file, PID/KEY, for as long as its key is valid. A link named
 * after the endpoint's port leads to the folder PID. */
#include "pose.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REMOTE (FI_REMOTE_READ | FI_REMOTE_WRITE)

struct extent {
    uint64_t start, bytes, access, key_below;
};

struct region {
    struct fid_mr mr;
    struct fid_mr *below;
    struct extent extent;
    uint64_t key;
    bool is_bound, is_enabled;
    int uses;
    struct region *next;
};

static struct region *regions;

static const char *path_of(const char *kind, int number, const uint64_t *key)
{
    static char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s%d", getenv("TEST_POSE_FOLDER"), kind, number);

    if (key)
        snprintf(path + length, sizeof path - length, "/%" PRIx64, *key);
    return path;
}

void regions_announce(int port)
{
    char folder[32];

    snprintf(folder, sizeof folder, "pid%d", getpid());
    unlink(path_of("port", port, NULL));
    DEMAND(!symlink(folder, path_of("port", port, NULL)), "TEST_POSE_FOLDER cannot be written");
}

bool regions_are_bound(void)
{
    for (struct region *each = regions; each; each = each->next)
        if (each->is_bound)
            return true;
    return false;
}

static void enable(struct region *region)
{
    region->is_enabled = true;
    region->mr.key = region->key;
    if (!region->below)
        return;
    mkdir(path_of("pid", getpid(), NULL), 0700);

    int file = open(path_of("pid", getpid(), &region->key), O_WRONLY | O_CREAT | O_EXCL, 0600);

    DEMAND(write(file, &region->extent, sizeof region->extent) > 0, "TEST_POSE_FOLDER cannot be written");
    close(file);
}

static struct region **link_to(const void *region)
{
    struct region **link = &regions;

    while (*link && *link != region)
        link = &(*link)->next;
    return link;
}

static int close_region(struct fid *object)
{
    ALONE();
    struct region *region = (struct region *)object;

    DEMAND(!region->uses, "a region is closed while an operation uses it");
    *link_to(region) = region->next;
    if (region->below) {
        unlink(path_of("pid", getpid(), &region->key));
        fi_close(&region->below->fid);
    }
    free(region);
    return 0;
}

static int bind_region(struct fid *object, struct fid *endpoint, uint64_t flags)
{
    struct region *region = (struct region *)object;

    (void)flags;
    DEMAND(posed.mr_mode & FI_MR_ENDPOINT, "a region is bound without FI_MR_ENDPOINT");
    DEMAND(posed.is_enabled && endpoint == &posed.endpoint->fid, "a region is bound to no enabled endpoint");
    DEMAND(!region->is_bound, "a region is bound twice");
    region->is_bound = true;
    return 0;
}

static int control_region(struct fid *object, int command, void *argument)
{
    ALONE();
    struct region *region = (struct region *)object;

    (void)argument;
    DEMAND(command == FI_ENABLE && region->is_bound, "a region is enabled before it is bound");
    enable(region);
    return 0;
}

static bool is_mapped(uintptr_t start, size_t bytes)
{
    size_t lead = start % (size_t)getpagesize();

    return !bytes || !msync((void *)(start - lead), bytes + lead, MS_ASYNC);
}

/* A provider's keys use all their bits, and differ between processes. */
static uint64_t choose_key(uint64_t requested, uint64_t serial)
{
    uint64_t most = UINT64_MAX >> (64 - 8 * posed.pose->key_bytes);

    if (posed.mr_mode & FI_MR_PROV_KEY)
        return ((serial << 8) + (uint64_t)getpid() * 0x9e3779b97f4a7c15) & most;
    DEMAND(requested <= most, "the key %#" PRIx64 " has more than %zu bytes", requested, posed.pose->key_bytes);
    for (struct region *each = regions; each; each = each->next)
        DEMAND(each->key != requested, "the key %#" PRIx64 " is taken", requested);
    return requested;
}

static int register_region(struct fid *domain, const void *buffer, size_t bytes, uint64_t access, uint64_t offset,
                           uint64_t key, uint64_t flags, struct fid_mr **registered, void *context)
{
    ALONE();
    static struct fi_ops calls = {
        .size = sizeof calls, .close = close_region, .bind = bind_region, .control = control_region};
    static uint64_t serial;
    struct fid_mr *below = NULL;

    DEMAND(!offset && !flags, "a registration has an offset or flags");
    DEMAND(!(access & ~(FI_SEND | FI_RECV | FI_READ | FI_WRITE | REMOTE)), "a registration asks for unknown access");
    if (posed.mr_mode & FI_MR_ALLOCATED && !is_mapped((uintptr_t)buffer, bytes))
        return -FI_EFAULT;
    key = choose_key(key, ++serial);

    /* Atomics that fetch read too, so the rights are checked here alone. */
    int code = access & REMOTE ? posed.memory.reg(domain, buffer, bytes, REMOTE, 0, serial, 0, &below, NULL) : 0;

    if (code)
        return code;

    struct region *region = malloc(sizeof *region);

    *region = (struct region){
        .mr = {{FI_CLASS_MR, context, &calls}, region, posed.mr_mode & FI_MR_PROV_KEY ? FI_KEY_NOTAVAIL : key},
        .below = below,
        .extent = {(uintptr_t)buffer, bytes, access, serial},
        .key = key,
        .next = regions,
    };
    regions = region;
    if (!(posed.mr_mode & FI_MR_ENDPOINT))
        enable(region);
    *registered = &region->mr;
    return 0;
}

const struct fi_ops_mr region_calls = {.size = sizeof region_calls, .reg = register_region};

static bool holds(uint64_t start, uint64_t bytes, uint64_t part, uint64_t part_bytes)
{
    return part >= start && part - start <= bytes && part_bytes <= bytes - (part - start);
}

struct region *region_of_buffer(void *descriptor, const void *buffer, size_t bytes, uint64_t access)
{
    if (!bytes || (!descriptor && !(posed.mr_mode & FI_MR_LOCAL)))
        return NULL;

    struct region *region = *link_to(descriptor);

    DEMAND(region, "a buffer has no descriptor of an open region");
    DEMAND(region->is_enabled, "a buffer's region is not enabled");
    DEMAND(holds(region->extent.start, region->extent.bytes, (uintptr_t)buffer, bytes),
           "a buffer is outside its region");
    DEMAND(region->extent.access & access, "a buffer's region lacks the access %#" PRIx64, access);
    return region;
}

void region_count_use(struct region *region, int change)
{
    if (region)
        region->uses += change;
}

struct fi_rma_iov region_of_peer(fi_addr_t peer, struct fi_rma_iov place, uint64_t access)
{
    struct sockaddr_in address;
    struct extent extent;

    DEMAND(!fi_av_lookup(posed.peers, peer, &address, &(size_t){sizeof address}), "the peer is unknown");

    int file = open(path_of("port", address.sin_port, &place.key), O_RDONLY);

    DEMAND(read(file, &extent, sizeof extent) > 0, "the peer has no enabled region with the key %#" PRIx64, place.key);
    close(file);

    uint64_t start = posed.mr_mode & FI_MR_VIRT_ADDR ? extent.start : 0;

    DEMAND(holds(start, extent.bytes, place.addr, place.len),
           "%zu bytes at %#" PRIx64 " are outside the peer's region, of %" PRIu64 " at %#" PRIx64, place.len,
           place.addr, extent.bytes, start);
    DEMAND(!(access & ~extent.access), "the peer's region lacks the access %#" PRIx64, access);
    return (struct fi_rma_iov){place.addr - start, place.len, extent.key_below};
}
