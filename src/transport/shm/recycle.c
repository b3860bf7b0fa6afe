#include "transport/shm/recycle.h"

#include "base/memory.h"
#include "base/stats.h"
#include "boot/boot.h"
#include "transport/presence.h"
#include "transport/shm/pool.h"

#include <string.h>

enum {
    HELD_MOST = 64,
    /* A recall also takes blocks that are still in use, so it must be rare. */
    SHORTAGES_FOR_RECALL = 1024,
};

static struct {
    /* What this rank may write to, oldest first. */
    struct held {
        struct recycled body;
        int peer;
    } held[HELD_MOST];
    int held_count;

    /* What it has set aside in its own pool. */
    struct made {
        uint32_t at;
        uint8_t blocks;
        int peer;
    } made[POOL_BLOCKS_MOST / 2];
    int made_count;

    unsigned shortages;
} recycling;

/* By local rank: how much it has sent here that no reply has matched. Traffic that goes one way recycles nothing. */
static uint32_t *unanswered;

void recycling_open(void)
{
    memset(&recycling, 0, sizeof recycling);
    free(unanswered);
    unanswered = memory_zeroed((size_t)job.local_size, sizeof *unanswered);
}

static atomic_bool *flag_of(uint32_t line)
{
    size_t offset = (size_t)line * CACHE_LINE - geometry.homes_at;

    return &recycled_flags(
        (int)(offset / geometry.home_bytes))[(offset % geometry.home_bytes - geometry.pool_at) / POOL_BLOCK];
}

static struct recycled held_remove(int at)
{
    struct recycled body = recycling.held[at].body;

    memmove(&recycling.held[at], &recycling.held[at + 1], (size_t)(--recycling.held_count - at) * sizeof(struct held));
    return body;
}

static void held_release(int at)
{
    RELEASE(*flag_of(held_remove(at).line), false);
}

void recycled_release_all(void)
{
    while (recycling.held_count)
        held_release(recycling.held_count - 1);
}

void recycled_keep(int writer, struct recycled body, uint32_t span)
{
    unanswered[writer] = MIN(unanswered[writer] + span, geometry.pool_bytes / 2);
    if (!body.blocks)
        return;
    if (recycling.held_count == HELD_MOST)
        held_release(0);
    recycling.held[recycling.held_count++] = (struct held){body, writer};
}

static void reclaim_released(void)
{
    for (int at = recycling.made_count - 1; at >= 0; at--) {
        struct made *made = &recycling.made[at];

        if (ACQUIRE(recycled_flags(job.local_rank)[made->at / POOL_BLOCK]))
            continue;
        pool_put_back(made->at, made->blocks);
        *made = recycling.made[--recycling.made_count];
    }
}

void recycled_recall(bool urgent)
{
    if (!recycling.made_count)
        return;
    if (urgent || ++recycling.shortages % SHORTAGES_FOR_RECALL == 0) {
        recycled_release_all();
        for (int at = 0; at < recycling.made_count; at++)
            presence_recall_bodies(recycling.made[at].peer);
    }
    reclaim_released();
}

static struct recycled make(int peer, uint32_t blocks)
{
    int at = pool_set_aside(blocks);

    if (at < 0)
        return (struct recycled){0};
    recycling.made[recycling.made_count++] = (struct made){(uint32_t)at, (uint8_t)blocks, peer};
    STORE(recycled_flags(job.local_rank)[at / POOL_BLOCK], true);
    return (struct recycled){segment_line_of(home_at(job.local_rank, geometry.pool_at + (size_t)at)), (uint8_t)blocks};
}

struct recycled recycled_take(struct route *route, uint32_t span)
{
    uint32_t blocks = (span + POOL_BLOCK - 1) / POOL_BLOCK;
    bool answers = unanswered[route->peer] >= span / 2 && route->is_private && route->peer != job.local_rank;
    int oldest_misfit = -1;

    unanswered[route->peer] -= MIN(span, unanswered[route->peer]);
    for (int at = recycling.held_count - 1; at >= 0; at--) {
        const struct held *held = &recycling.held[at];

        if (held->peer != route->peer)
            continue;
        if (held->body.blocks >= blocks && held->body.blocks < 2 * blocks) {
            stats.recycled_frames++;
            return held_remove(at);
        }
        oldest_misfit = at;
    }
    if (!answers)
        return (struct recycled){0};

    struct recycled made = make(route->peer, blocks);

    /* Once the messages have changed their length, the old blocks are only in the way. */
    if (!made.blocks && oldest_misfit >= 0)
        held_release(oldest_misfit);
    if (!made.blocks)
        recycled_recall(false);
    return made;
}
