/* Making communicators from groups alone. The members first improvise one, and make the real one from that. */
#include "api/args.h"
#include "api/errhandler.h"
#include "api/lifetime.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "coll/coll.h"
#include "comm/create.h"
#include "comm/join.h"

/* The arguments that both calls have. */
struct order {
    struct group *group;
    const char *tag;
    struct info *hints;
    struct errhandler *errhandler;
    bool has_remote;
};

static int arg_order(MPI_Group group, MPI_Info info, MPI_Comm *newcomm, struct order *order)
{
    TRY(arg_newcomm(newcomm));
    TRY(arg_group(group, &order->group));
    TRY(arg_pointer(order->tag, "stringtag"));
    TRY(arg_info(info, &order->hints));
    if (strlen(order->tag) >= MPI_MAX_STRINGTAG_LEN)
        return FAIL(ERR_ARG, "stringtag is too long. Give at most %d characters.", MPI_MAX_STRINGTAG_LEN - 1);
    if (order->group->map.size && order->group->own_rank == NO_RANK)
        return FAIL(ERR_GROUP, "this process is not in the group. Leave the call to the group's members.");
    if (order->group->map.size > 1 || order->has_remote || settings.matching == MATCHING_FABRIC)
        TRY(lifetime_await_peers());
    return group_check_present(order->group);
}

/* Until all have come, a member may have MPI closed; so none goes on, to send and perhaps to close, before that. */
static int order_fill(const struct order *order, int leader, const struct bridge *bridge, MPI_Comm *newcomm)
{
    struct comm *members = comm_improvise(order->group, order->group, order->tag, order->errhandler), *made = NULL;
    int error = coll_barrier(&members->team);

    if (!error)
        error = bridge ? comm_join(members, leader, bridge, &made) : comm_dup(members, &made);
    comm_free(members);
    TRY(error);
    hints_apply(made, order->hints);
    newcomm_give(made, newcomm);
    return OK;
}

int api_comm_create_from_group(MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler errhandler,
                               MPI_Comm *newcomm)
{
    struct order order = {.tag = tag};

    TRY(arg_errhandler_for(HANDLE_COMM, errhandler, &order.errhandler));

    int error = arg_order(group, info, newcomm, &order);

    if (!error && order.group->map.size)
        error = order_fill(&order, 0, NULL, newcomm);
    return errhandler_blame(order.errhandler, CULPRIT(comm, MPI_COMM_NULL), error);
}

static int bridge_improvise(const struct order *order, MPI_Group remote_group, int remote_leader, struct comm **bridge)
{
    struct group *remote, *other_leader;

    TRY(arg_group(remote_group, &remote));
    if (group_overlap(remote, order->group))
        return FAIL(ERR_GROUP, "the two groups have a process in common. Join groups that are disjoint.");
    TRY(group_check_present(remote));
    TRY(group_include(remote, 1, &remote_leader, &other_leader));
    *bridge = comm_improvise(comm_self->local, other_leader, order->tag, order->errhandler);
    group_release(other_leader);
    return OK;
}

static int groups_join(const struct order *order, int leader, MPI_Group remote, int remote_leader, MPI_Comm *newcomm)
{
    struct bridge bridge = {0};

    if (!order->group->map.size || remote == MPI_GROUP_EMPTY)
        return OK;
    TRY(group_check_rank(order->group, leader));
    if (rank_map_process(&order->group->map, leader) == job.rank)
        bridge.error = bridge_improvise(order, remote, remote_leader, &bridge.comm);

    int error = order_fill(order, leader, &bridge, newcomm);

    if (bridge.comm)
        comm_free(bridge.comm);
    return error;
}

int api_intercomm_create_from_groups(MPI_Group local_group, int local_leader, MPI_Group remote_group, int remote_leader,
                                     const char *tag, MPI_Info info, MPI_Errhandler errhandler, MPI_Comm *newcomm)
{
    struct order order = {.tag = tag, .has_remote = true};

    TRY(arg_errhandler_for(HANDLE_COMM, errhandler, &order.errhandler));

    int error = arg_order(local_group, info, newcomm, &order);

    if (!error)
        error = groups_join(&order, local_leader, remote_group, remote_leader, newcomm);
    return errhandler_blame(order.errhandler, CULPRIT(comm, MPI_COMM_NULL), error);
}
