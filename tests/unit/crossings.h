/* What the schedules of simulated ranks would move inside one node. It counts the cache lines that carry data from a
 * writer's part of the machine to a reader's: a line for each message, and its body if that does not fit the line. A
 * published body crosses into each part once. The traffic that takes a line back for its writer is left out. */
#pragma once

#include "simulator.h"
#include "transport/shm/ring.h"

struct crossings {
    int64_t packages, numa_nodes, caches; /* lines, over the whole call */
    int most_readers;                     /* of one line */
    int64_t most_copied;                  /* bytes, by one rank */
};

static inline struct place simulated_place(const struct simulated *rank, int peer)
{
    return rank->team.place_of(rank_map_process(&rank->team.local, peer));
}

/* For the readers of the sends from `sends` on. */
static inline void crossings_add(struct crossings *sum, const struct simulated *rank, const struct step *sends,
                                 int readers, int64_t lines)
{
    for (int reader = 0; reader < readers; reader++) {
        struct place to = simulated_place(rank, sends[reader].peer);
        bool package = true, numa = true, cache = true;

        for (int earlier = -1; earlier < reader; earlier++) {
            struct place has = simulated_place(rank, earlier < 0 ? rank->team.rank : sends[earlier].peer);

            package &= has.package != to.package;
            numa &= has.numa != to.numa;
            cache &= has.cache != to.cache;
        }
        sum->packages += package * lines;
        sum->numa_nodes += numa * lines;
        sum->caches += cache * lines;
    }
    sum->most_readers = MAX(sum->most_readers, readers);
}

static inline struct crossings crossings_count(const struct simulated *ranks, int count)
{
    struct crossings sum = {0};

    for (const struct simulated *rank = ranks; rank < ranks + count; rank++) {
        int64_t copied = 0;
        int published = 0; /* sends to come */

        for (const struct step *step = rank->sched.steps; step != sched_end(&rank->sched); step++) {
            int64_t bytes = step->data.type ? (int64_t)buffer_bytes(step->data) : 0;
            int64_t lines = (bytes + CACHE_LINE - 1) / CACHE_LINE;

            if (step->kind == STEP_PUBLISH)
                crossings_add(&sum, rank, step + 1, published = step->readers, lines);
            if (step->kind == STEP_SEND)
                crossings_add(&sum, rank, step, 1, published || cell_holds_body(1, (size_t)bytes) ? 1 : 1 + lines);
            if (step->kind == STEP_SEND && published)
                published--;
            else
                copied += bytes;
        }
        sum.most_copied = MAX(sum.most_copied, copied);
    }
    return sum;
}
