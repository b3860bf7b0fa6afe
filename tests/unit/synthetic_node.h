/* One collective on the simulated ranks of a server: 2 packages, 32 L3 caches and 256 cores, as hwloc describes it.
 * Only the steps are built, so no buffer exists. */
#pragma once

#include "base/settings.h"
#include "boot/machine.h"
#include "coll/algorithm.h"
#include "crossings.h"

enum { SERVER_CORES = 256 };

parts_finder godwit_hwloc;

static struct place server_places[SERVER_CORES];
static int server_ranks;

static inline struct place server_place_of(int process)
{
    return server_places[process];
}

/* Ranks fill the cores in order, or with `by_package` go to the packages in turn. */
static inline void server_open(int ranks, bool by_package)
{
    static int parts[SERVER_CORES][LEVELS];

    setenv("HWLOC_SYNTHETIC", "package:2 numa:1 l3:16 core:8 pu:1", true);
    godwit_hwloc(NULL, 0, SERVER_CORES, SERVER_CORES, parts);
    for (int rank = 0; rank < SERVER_CORES; rank++)
        server_places[rank] = place_of_parts(parts[by_package ? rank % 2 * SERVER_CORES / 2 + rank / 2 : rank]);
    server_ranks = ranks;
    datatype_open();
}

/* `bytes` is of one block where each rank has one. With no `forced` algorithm, Godwit's own choice. Forced ones get no
 * help from the node's memory. */
static inline struct crossings server_count(enum coll_kind kind, int64_t bytes, int root, const char *forced)
{
    static struct simulated ranks[SERVER_CORES];
    struct buffer input = {address_add(NULL, 8), bytes / 8, table_find(&datatype_table, TYPE_DOUBLE)};
    struct coll_args args = {.kind = kind,
                             .root = root,
                             .op = kind >= COLL_REDUCE ? table_find(&op_table, OP_SUM) : NULL,
                             .send.data = input,
                             .recv.data = {address_add(input.base, bytes * SERVER_CORES), input.count, input.type}};

    settings.algorithms = forced;
    coll_open();
    for (int rank = 0; rank < server_ranks; rank++) {
        ranks[rank].team = (struct team){.rank = rank,
                                         .local = {server_ranks, 0, 1, NULL},
                                         .placed = true,
                                         .area_bytes = forced ? 0 : 64 << 10,
                                         .place_of = server_place_of};
        sched_init(&ranks[rank].sched, &ranks[rank].team);
        coll_build(&ranks[rank].sched, &args);
    }

    struct crossings crossings = crossings_count(ranks, server_ranks);

    for (int rank = 0; rank < server_ranks; rank++) {
        sched_clear(&ranks[rank].sched);
        coll_forget(&ranks[rank].team);
    }
    return crossings;
}
