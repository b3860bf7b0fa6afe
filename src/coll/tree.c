/* Broadcasts and barriers along a node's tree. At each tier the leader of the whole is the parent of the leaders of the
 * other parts, so data crosses into each package and each cache once. */
#include "base/memory.h"
#include "coll/algorithm.h"

/* More would queue for one cache line. That cannot happen among ranks that take turns on cores. */
enum { READERS_MOST = 16 };

/* As ranks of the team. */
struct family {
    int parent; /* -1 at the root */
    int child_count;
    int *children; /* the farthest first */
};

/* Joins this rank to a flat group, in which it is `rank`. */
static void family_join(struct family *family, const int *members, int size, int rank, int root)
{
    if (rank != root) {
        family->parent = members ? members[root] : root;
        return;
    }
    family->children = memory_resize(family->children, (size_t)family->child_count + (size_t)size, sizeof(int));
    for (int distance = 1; distance < size; distance++) {
        int child = (root + distance) % size;

        family->children[family->child_count++] = members ? members[child] : child;
    }
}

static struct family family_of(const struct sched *s, int root, int64_t bytes)
{
    struct family family = {.parent = -1};
    struct tier *tier = sched_parts(s, bytes) ? sched_tier(s) : NULL;

    if (!tier) {
        family_join(&family, s->members, s->size, s->rank, root);
        return family;
    }
    for (const struct placement *parts; (parts = tier_parts(s->team, tier, bytes)); tier = tier->inner) {
        int inner_root = tier_inner_root(tier, root);

        if (tier->inner->rank == inner_root) {
            int *leaders = tier_cross_section(tier, 0, root);

            family_join(&family, leaders, parts->node_count, parts->node_of[tier->rank], parts->node_of[root]);
            free(leaders);
        }
        root = inner_root;
    }
    family_join(&family, tier->members, tier->size, tier->rank, root);
    return family;
}

static void signal_children(struct sched *s, const struct family *family,
                            void (*transfer)(struct sched *s, struct buffer data, int peer))
{
    for (int child = 0; child < family->child_count; child++)
        transfer(s, buffer_of_bytes(NULL, 0), family->children[child]);
}

static void pass_down(struct sched *s, const struct family *family, struct buffer data)
{
    int readers = s->team->oversubscribed ? family->child_count : READERS_MOST;

    if (family->parent >= 0)
        sched_recv(s, data, family->parent);
    sched_wait(s);
    for (int child = 0; child < family->child_count; child++) {
        if (child % readers == 0)
            sched_publish(s, data, MIN(readers, family->child_count - child));
        sched_send(s, data, family->children[child]);
    }
}

/* A child says when it has read a segment, which keeps its parent within the room that it has to publish. */
static void pipe_down(struct sched *s, const struct family *family, struct buffer data, int64_t length)
{
    int64_t bytes = (int64_t)buffer_bytes(data);
    struct buffer packed = packed_open(s, data, family->parent < 0);

    for (int64_t at = 0; at < bytes; at += length) {
        pass_down(s, family, buffer_slice(packed, at, MIN(length, bytes - at)));
        if (family->parent >= 0 && at + 2 * length < bytes)
            sched_send(s, buffer_of_bytes(NULL, 0), family->parent);
        if (at > 0 && at + length < bytes)
            signal_children(s, family, sched_recv);
    }
    if (family->parent >= 0)
        packed_close(s, data, packed);
}

/* n, after a round for each tier. Each rank reads the data once, and each parent writes it once. */
void bcast_tree(struct sched *s, const struct coll_args *args)
{
    int64_t bytes = (int64_t)buffer_bytes(args->recv.data), length = published_segment_bytes(s, bytes);
    struct family family = family_of(s, args->root, bytes);
    struct subteam outer = sched_enter(s, (struct subteam){.size = s->team->local.size, .rank = s->team->rank});

    if (bytes <= length)
        pass_down(s, &family, args->recv.data);
    else
        pipe_down(s, &family, args->recv.data, length);
    sched_enter(s, outer);
    free(family.children);
}

void barrier_half(struct sched *s, bool arriving)
{
    struct family family = family_of(s, 0, 0);
    struct subteam outer = sched_enter(s, (struct subteam){.size = s->team->local.size, .rank = s->team->rank});

    if (arriving) {
        signal_children(s, &family, sched_recv);
        sched_wait(s);
        if (family.parent >= 0)
            sched_send(s, buffer_of_bytes(NULL, 0), family.parent);
    } else {
        pass_down(s, &family, buffer_of_bytes(NULL, 0));
    }
    sched_enter(s, outer);
    free(family.children);
}
