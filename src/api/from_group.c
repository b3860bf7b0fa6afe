/* Making communicators from groups alone. The members share no communicator yet, so they first make a temporary
 * one whose context is a hash, and then the real one from that. */
#include "api/args.h"
#include "api/errhandler.h"
#include "api/lifetime.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "coll/coll.h"
#include "comm/create.h"
#include "comm/join.h"

/* The arguments that both calls have. */
struct creation {
    struct group *group;
    const char *tag;
    struct info *hints;
    struct errhandler *errhandler;
    bool has_remote;
};

static int arg_creation(MPI_Group group, MPI_Info info, MPI_Comm *newcomm, struct creation *creation)
{
    TRY(arg_newcomm(newcomm));
    TRY(arg_group(group, &creation->group));
    TRY(arg_pointer(creation->tag, "stringtag"));
    TRY(arg_info(info, &creation->hints));
    if (strlen(creation->tag) >= MPI_MAX_STRINGTAG_LEN)
        return FAIL(ERR_ARG, "stringtag is too long. Give at most %d characters.", MPI_MAX_STRINGTAG_LEN - 1);
    if (creation->group->map.size && creation->group->own_rank == NO_RANK)
        return FAIL(ERR_GROUP, "this process is not in the group. Leave the call to the group's members.");
    if (creation->group->map.size > 1 || creation->has_remote || settings.matching == MATCHING_FABRIC)
        TRY(lifetime_await_peers());
    return group_check_present(creation->group);
}

/* A member may not have opened MPI yet. The barrier keeps the others from sending to it, and closing MPI, too early. */
static int creation_run(const struct creation *creation, int leader, const struct bridge *bridge, MPI_Comm *newcomm)
{
    struct comm *members = comm_temporary(creation->group, creation->group, creation->tag, creation->errhandler),
                *made = NULL;
    int error = coll_barrier(&members->team);

    if (!error)
        error = bridge ? comm_join(members, leader, bridge, &made) : comm_dup(members, &made);
    comm_free(members);
    TRY(error);
    hints_apply(made, creation->hints);
    newcomm_give(made, newcomm);
    return OK;
}

int api_comm_create_from_group(MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler errhandler,
                               MPI_Comm *newcomm)
{
    struct creation creation = {.tag = tag};

    TRY(arg_errhandler_for(HANDLE_COMM, errhandler, &creation.errhandler));

    int error = arg_creation(group, info, newcomm, &creation);

    if (!error && creation.group->map.size)
        error = creation_run(&creation, 0, NULL, newcomm);
    return errhandler_blame(creation.errhandler, CULPRIT(comm, MPI_COMM_NULL), error);
}

static int bridge_make(const struct creation *creation, MPI_Group remote_group, int remote_leader, struct comm **bridge)
{
    struct group *remote, *other_leader;

    TRY(arg_group(remote_group, &remote));
    if (group_overlap(remote, creation->group))
        return FAIL(ERR_GROUP, "the two groups have a process in common. Join groups that are disjoint.");
    TRY(group_check_present(remote));
    TRY(group_include(remote, 1, &remote_leader, &other_leader));
    *bridge = comm_temporary(comm_self->local, other_leader, creation->tag, creation->errhandler);
    group_release(other_leader);
    return OK;
}

static int groups_join(const struct creation *creation, int leader, MPI_Group remote, int remote_leader,
                       MPI_Comm *newcomm)
{
    struct bridge bridge = {0};

    if (!creation->group->map.size || remote == MPI_GROUP_EMPTY)
        return OK;
    TRY(group_check_rank(creation->group, leader));
    if (rank_map_process(&creation->group->map, leader) == job.rank)
        bridge.error = bridge_make(creation, remote, remote_leader, &bridge.comm);

    int error = creation_run(creation, leader, &bridge, newcomm);

    if (bridge.comm)
        comm_free(bridge.comm);
    return error;
}

int api_intercomm_create_from_groups(MPI_Group local_group, int local_leader, MPI_Group remote_group, int remote_leader,
                                     const char *tag, MPI_Info info, MPI_Errhandler errhandler, MPI_Comm *newcomm)
{
    struct creation creation = {.tag = tag, .has_remote = true};

    TRY(arg_errhandler_for(HANDLE_COMM, errhandler, &creation.errhandler));

    int error = arg_creation(local_group, info, newcomm, &creation);

    if (!error)
        error = groups_join(&creation, local_leader, remote_group, remote_leader, newcomm);
    return errhandler_blame(creation.errhandler, CULPRIT(comm, MPI_COMM_NULL), error);
}
