/* The ranks of a node keep an allocated window in one piece of shared memory, lock blocks first.
 * The first rank hands it over in steps, with an agreement after each:
 * no system call then blocks, and a failure anywhere is known everywhere. Ranks that cannot share go on alone. */
#include "rma/mapping.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/settings.h"
#include "coll/coll.h"
#include "comm/create.h"
#include "rma/lock.h"
#include "transport/shm/handover.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* What each rank tells the others of its node. */
struct share {
    int64_t size, unit;
    size_t alignment, offset;
    int rank;
    bool spaced;
    char socket_name[HANDOVER_NAME_BYTES];
};

struct floor_plan {
    struct share *shares;
    int count;
    size_t bytes, alignment;
};

static int agree(struct team *team, int error)
{
    int worst = error;

    TRY(coll_allreduce(team, OP_MAX, (struct buffer){&worst, 1, datatype_int}));
    if (error || !worst)
        return error;
    return FAIL(worst, "another rank could not get its part of the window. Ask for less memory, and check ulimit -n.");
}

/* The entries of their queues follow them, and then their flags. */
static size_t lock_blocks_bytes(const struct window *window, int count)
{
    return count * (sizeof(struct lock_block) + window->size * sizeof(struct waiter) + lock_flags_bytes(window));
}

/* The kernel would grant a memfd of any size, and end the process when it is used. */
static int floor_lay_out(const struct window *window, struct floor_plan *floor)
{
    size_t page = (size_t)getpagesize();
    struct sysinfo machine;
    bool spaced = true;

    sysinfo(&machine);

    size_t most = (machine.totalram + machine.totalswap) * machine.mem_unit;

    floor->alignment = page;
    for (int i = 0; i < floor->count; i++) {
        floor->alignment = MAX(floor->alignment, floor->shares[i].alignment);
        spaced &= floor->shares[i].spaced;
    }
    floor->bytes = lock_blocks_bytes(window, floor->count);
    for (int i = 0; i < floor->count; i++) {
        struct share *share = &floor->shares[i];

        share->offset = !i || spaced ? round_up(floor->bytes, floor->alignment) : floor->bytes;
        floor->bytes = share->offset + (size_t)share->size;
        if (floor->bytes > most)
            return FAIL(ERR_NO_MEM, "the window needs more than this node's %zu bytes of memory. Ask for less.", most);
    }
    floor->bytes = round_up(floor->bytes, page);
    return OK;
}

static void neighbor_enter(struct window *window, int index, const struct share *share, char *base)
{
    struct peer *peer = window_peer(window, share->rank);

    peer->mapped = window->flavor != FLAVOR_DYNAMIC;
    peer->base = base;
    peer->size = share->size;
    peer->unit = share->unit;
    peer->lock_block = &window->lock_blocks[index];
    peer->waiters = (struct waiter *)(window->lock_blocks + window->lock_block_count) + (size_t)index * window->size;
    peer->flags = (_Atomic uint8_t *)(peer->waiters + (size_t)(window->lock_block_count - index) * window->size) +
                  index * lock_flags_bytes(window);
    if (peer == window->self)
        peer->lock_block->rank = peer->rank;
}

/* `memory` is NULL if it is not shared. It takes more address space than it needs, to align the start. */
static int floor_map(struct window *window, const struct floor_plan *floor, const struct shared_memory *memory)
{
    size_t reserved = floor->bytes + floor->alignment;
    char *space = mmap(NULL, reserved, memory ? PROT_NONE : PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *start = (char *)round_up((uintptr_t)space, floor->alignment);

    if (space == MAP_FAILED)
        return FAIL(ERR_NO_MEM, "cannot map %zu bytes for the window: %s. Check ulimit -v.", floor->bytes,
                    strerror(errno));

    int error = memory ? shared_memory_map(memory, floor->bytes, &(void *){start}) : OK;

    if (error) {
        munmap(space, reserved);
        return error;
    }
    if (start != space)
        munmap(space, (size_t)(start - space));
    munmap(start + floor->bytes, floor->alignment - (size_t)(start - space));
    window->lock_blocks = (struct lock_block *)start;
    window->mapped_bytes = floor->bytes;
    return OK;
}

static void floor_enter(struct window *window, const struct floor_plan *floor)
{
    window->lock_block_count = floor->count;
    for (int i = 0; i < floor->count; i++) {
        const struct share *share = &floor->shares[i];

        /* Among contiguous parts, programs find the next from the address of an empty one. */
        neighbor_enter(window, i, share,
                       share->size || !share->spaced ? (char *)window->lock_blocks + share->offset : NULL);
    }
}

/* The caller closes `*end` and the memory, if they were opened. */
static int floor_share(const struct window *window, struct team *node, bool wanted, struct floor_plan *floor, int *end,
                       struct shared_memory *memory)
{
    bool first = node->rank == 0;
    int error = wanted ? handover_open(end) : ERR_RMA_SHARED, takers = floor->count - 1;

    if (!error && first)
        error = handover_listen(*end, takers, floor->shares[0].socket_name);
    TRY(coll_allgather(node, floor->shares, sizeof *floor->shares));
    if (!error)
        error = floor_lay_out(window, floor);
    if (!error)
        error =
            first ? shared_memory_create(memory, floor->bytes) : handover_connect(*end, floor->shares[0].socket_name);
    TRY(agree(node, error));
    TRY(agree(node, first ? handover_give(*end, takers, memory) : OK));
    return agree(node, first ? OK : handover_take(*end, memory));
}

static int map_together(struct window *window, struct team *node, const struct share *own)
{
    struct floor_plan floor = {memory_zeroed(node->local.size, sizeof *own), .count = node->local.size};
    struct shared_memory memory = NO_SHARED_MEMORY;
    int end = -1;

    memcpy(&floor.shares[node->rank], own, sizeof *own);

    /* Ranks of different jobs may have different settings, so even one that will not share takes part. */
    int error = floor_share(window, node, window->flavor == FLAVOR_SHARED || setting_allows(TRANSPORT_SHM), &floor,
                            &end, &memory);

    if (!error)
        error = agree(node, floor_map(window, &floor, &memory));
    if (error)
        mapping_close(window);
    else
        floor_enter(window, &floor);
    descriptor_close(&end);
    shared_memory_close(&memory);
    free(floor.shares);
    return error;
}

static int map_alone(struct window *window, struct share *own)
{
    struct floor_plan floor = {own, .count = 1};

    TRY(floor_lay_out(window, &floor));
    TRY(floor_map(window, &floor, NULL));
    floor_enter(window, &floor);
    return OK;
}

/* The ranks of this one's node, as a communicator. */
static int node_split(struct comm *comm, const struct placement *placement, struct comm **node)
{
    const int *starts = &placement->starts[placement->node_of[comm->team.rank]];
    struct group *group;

    TRY(group_include(comm->local, starts[1] - starts[0], placement->ranks + starts[0], &group));

    int error = comm_create(comm, group, node);

    group_release(group);
    return error;
}

static int map_allocated(struct window *window, struct share *own)
{
    struct comm *comm = window->comm, *node = comm;
    const struct placement *placement = team_placement(&comm->team);
    bool must_share = window->flavor == FLAVOR_SHARED;

    if (placement && must_share)
        return FAIL(ERR_RMA_SHARED, "the ranks are on %d nodes. Split them with MPI_COMM_TYPE_SHARED first.",
                    placement->node_count);
    if (placement)
        TRY(node_split(comm, placement, &node));

    int error = node->team.local.size > 1 ? map_together(window, &node->team, own) : OK;

    if (placement)
        comm_free(node);
    if (!window->lock_blocks && !(error && must_share))
        error = map_alone(window, own);
    return agree(&comm->team, error);
}

int mapping_open(struct window *window, const struct window_plan *plan)
{
    struct share own = {plan->size, plan->unit, plan->alignment, .rank = window->self->rank, plan->spaced};

    if (plan->flavor == FLAVOR_ALLOCATE || plan->flavor == FLAVOR_SHARED)
        return map_allocated(window, &own);
    if (posix_memalign((void **)&window->lock_blocks, _Alignof(struct lock_block), lock_blocks_bytes(window, 1)))
        error_fatal("out of memory for a window. Give the job more memory, or free windows that are no longer used.");
    memset(window->lock_blocks, 0, sizeof(struct lock_block));
    window->lock_block_count = 1;
    neighbor_enter(window, 0, &own, plan->base);
    return OK;
}

void mapping_close(struct window *window)
{
    if (window->mapped_bytes)
        munmap(window->lock_blocks, window->mapped_bytes);
    else
        free(window->lock_blocks);
    window->lock_blocks = NULL;
    window->mapped_bytes = 0;
}
