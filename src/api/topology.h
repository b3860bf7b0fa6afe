/* What the chapters on topologies share. */
#pragma once

#include "api/args.h"
#include "comm/arrange.h"

static inline int arg_topology(const struct comm *comm, enum topology_kind kind)
{
    static const char *const makers[] = {[TOPOLOGY_GRID] = "MPI_Cart_create",
                                         [TOPOLOGY_GRAPH] = "MPI_Graph_create",
                                         [TOPOLOGY_DISTRIBUTED] = "MPI_Dist_graph_create"};

    if (!comm->topology || comm->topology->kind != kind)
        return FAIL(ERR_TOPOLOGY, "%s has no topology of this kind. Make one with %s.", comm_label(comm), makers[kind]);
    return OK;
}
