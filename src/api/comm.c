/* Communicators: asking about them, making them and freeing them. Their groups are in group.c. */
#include "api/args.h"
#include "api/attribute.h"
#include "api/buffered.h"
#include "api/name.h"
#include "api/request.h"
#include "comm/create.h"
#include "comm/join.h"
#include "comm/topology.h"

int api_comm_rank(struct comm *comm, int *rank)
{
    *rank = comm->team.rank;
    return OK;
}

int api_comm_size(struct comm *comm, int *size)
{
    *size = comm->team.local.size;
    return OK;
}

int api_comm_remote_size(struct comm *comm, int *size)
{
    TRY(arg_inter(comm));
    *size = comm->team.remote.size;
    return OK;
}

int api_comm_test_inter(struct comm *comm, int *flag)
{
    *flag = comm->team.inter;
    return OK;
}

int api_comm_set_name(struct comm *comm, const char *name)
{
    return name_set(&comm->name, name);
}

int api_comm_get_name(MPI_Comm handle, char *name, int *length)
{
    struct comm *comm;

    if (handle == MPI_COMM_NULL)
        return name_get("MPI_COMM_NULL", name, length);
    TRY(arg_comm(handle, &comm));
    return name_get(comm->name, name, length);
}

/* The hints that a communicator keeps. Any other, or another value than "true" or "false", is ignored. */
static const char *const assertions[] = {
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
};

void hints_apply(struct comm *comm, const struct info *hints)
{
    for (size_t i = 0; i < COUNT_OF(assertions); i++) {
        if (!info_truth(hints, assertions[i]))
            continue;
        if (!comm->info)
            comm->info = info_copy(NULL);
        info_set(comm->info, assertions[i], info_truth(hints, assertions[i]));
    }
}

int api_comm_set_info(struct comm *comm, struct info *hints)
{
    hints_apply(comm, hints);
    return OK;
}

int api_comm_get_info(struct comm *comm, MPI_Info *info_used)
{
    struct info *used = info_give(comm->info, info_used);

    for (size_t i = 0; i < COUNT_OF(assertions); i++)
        if (!info_get(used, assertions[i]))
            info_set(used, assertions[i], "false");
    info_set(used, "mpi_memory_alloc_kinds", MEMORY_KINDS);
    return OK;
}

/* Attributes are copied once this rank's messages are under way, so a callback that fails here holds up no other. */
static int duplicate(struct comm *comm, const struct info *hints, struct comm **made, struct request **request)
{
    TRY(request ? comm_idup(comm, made, request) : comm_dup(comm, made));
    hints_apply(*made, hints);
    (*made)->topology = topology_retain(comm->topology);

    int error = attributes_copy_comm(comm, *made);

    if (error && request)
        request_abandon(*request);
    if (error)
        comm_free(*made);
    return error;
}

int api_comm_dup_with_info(struct comm *comm, struct info *hints, struct comm **made)
{
    return duplicate(comm, hints, made, NULL);
}

int api_comm_dup(struct comm *comm, struct comm **made)
{
    return duplicate(comm, NULL, made, NULL);
}

int api_comm_idup_with_info(struct comm *comm, struct info *hints, struct comm **made, MPI_Request *request)
{
    struct request *started;

    *request = MPI_REQUEST_NULL;
    TRY(duplicate(comm, hints, made, &started));
    *request = request_handle(started);
    return OK;
}

int api_comm_idup(struct comm *comm, struct comm **made, MPI_Request *request)
{
    return api_comm_idup_with_info(comm, NULL, made, request);
}

int api_comm_create(struct comm *comm, struct group *group, struct comm **made)
{
    return comm_create(comm, group, made);
}

static int arg_creation_tag(int tag)
{
    return tag >= 0 ? OK : FAIL(ERR_TAG, "tag %d is negative or a wildcard. Use one from 0 to MPI_TAG_UB.", tag);
}

int api_comm_create_group(struct comm *comm, struct group *group, int tag, struct comm **made)
{
    TRY(arg_intra(comm));
    TRY(arg_creation_tag(tag));
    return comm_create_group(comm, group, tag, made);
}

int api_comm_split(struct comm *comm, int color, int key, struct comm **made)
{
    if (color < 0 && color != MPI_UNDEFINED)
        return FAIL(ERR_ARG, "the color %d is negative. Pass 0 or more, or MPI_UNDEFINED.", color);
    return comm_split(comm, color == MPI_UNDEFINED ? NO_COLOR : color, key, made);
}

static int arg_leader(const struct comm *comm, int leader, const char *name)
{
    if (leader < 0 || leader >= comm->team.remote.size)
        return FAIL(ERR_RANK, "%s is %d, which is no rank of %s. Pass one from 0 to %d.", name, leader,
                    comm_label(comm), comm->team.remote.size - 1);
    return OK;
}

static int arg_bridge(const struct comm *local, MPI_Comm peer_comm, struct bridge *bridge)
{
    TRY(arg_comm(peer_comm, &bridge->comm));
    TRY(arg_leader(bridge->comm, bridge->peer, "remote_leader"));
    if (group_rank(local->local, rank_map_process(&bridge->comm->team.remote, bridge->peer)) != NO_RANK)
        return FAIL(ERR_RANK, "remote_leader, rank %d, is in the local group. Name the other group's leader.",
                    bridge->peer);
    return arg_creation_tag(bridge->tag);
}

int api_intercomm_create(struct comm *comm, int local_leader, MPI_Comm peer_comm, int remote_leader, int tag,
                         struct comm **made)
{
    struct bridge bridge = {.peer = remote_leader, .tag = tag};

    TRY(arg_intra(comm));
    TRY(arg_leader(comm, local_leader, "local_leader"));
    if (comm->team.rank == local_leader)
        bridge.error = arg_bridge(comm, peer_comm, &bridge);
    return comm_join(comm, local_leader, &bridge, made);
}

int api_intercomm_merge(struct comm *comm, int high, struct comm **made)
{
    TRY(arg_inter(comm));
    return comm_merge(comm, high != 0, made);
}

static int comm_end(struct comm *comm, bool disconnects)
{
    if (comm == comm_world || comm == comm_self)
        return FAIL(ERR_COMM, "%s is predefined. Free only communicators that the program made.", comm_label(comm));
    TRY(attributes_delete_comm(comm));
    buffered_detach(&comm->send_buffer);
    if (disconnects)
        TRY(comm_disconnect(comm));
    else
        comm_free(comm);
    return OK;
}

int api_comm_free(struct comm *comm)
{
    return comm_end(comm, false);
}

int api_comm_disconnect(struct comm *comm)
{
    return comm_end(comm, true);
}
