/* What the chapters on topologies share. */
#pragma once

#include "api/newcomm.h"
#include "comm/arrange.h"

static inline int arg_topology(MPI_Comm handle, enum topology_kind kind, struct comm **comm)
{
    static const char *const makers[] = {[TOPOLOGY_GRID] = "MPI_Cart_create",
                                         [TOPOLOGY_GRAPH] = "MPI_Graph_create",
                                         [TOPOLOGY_DISTRIBUTED] = "MPI_Dist_graph_create"};

    TRY(arg_comm(handle, comm));
    if (!(*comm)->topology || (*comm)->topology->kind != kind)
        return FAIL(ERR_TOPOLOGY, "%s has no topology of this kind. Make one with %s.", comm_label(*comm),
                    makers[kind]);
    return OK;
}

/* An array and its length. */
static inline int arg_list(const int *array, int length, const char *name)
{
    if (length < 0)
        return FAIL(ERR_ARG, "the length of %s is %d. Pass 0 or more.", name, length);
    return arg_array(array, length, name);
}
