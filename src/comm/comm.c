/* A communicator's life on one process. How processes make one together is in create.c. */
#include "comm/comm.h"

#include "base/info.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "coll/coll.h"
#include "comm/errhandler.h"
#include "comm/topology.h"

struct table comm_table;
struct comm *comm_world, *comm_self, *comm_parent;

static void comm_destroy(struct team *team)
{
    struct comm *comm = comm_of(team);

    coll_forget(team);
    team_unplace(team);
    table_remove(&comm_table, team->object.id);
    group_release(comm->local);
    group_release(comm->remote);
    errhandler_release(comm->errhandler);
    info_release(comm->info);
    topology_release(comm->topology);
    free(comm->name);
    free(comm);
}

struct comm *comm_new(uint64_t context, struct group *local, struct group *remote, struct errhandler *errhandler)
{
    struct comm *comm = NEW(struct comm);

    comm->team = (struct team){
        .object = {.id = table_add(&comm_table, comm), .references = 1, .handles = 1},
        .context = context,
        .rank = local->own_rank,
        .local = local->map,
        .remote = remote->map,
        .inter = local != remote,
        .destroy = comm_destroy,
    };
    comm->local = group_retain(local);
    comm->remote = group_retain(remote);
    comm->errhandler = errhandler_retain(errhandler);
    team_place(&comm->team);
    return comm;
}

void comm_free(struct comm *comm)
{
    if (comm == comm_parent)
        comm_parent = NULL;
    comm->team.object.handles = 0;
    team_release(&comm->team);
}

static struct comm *comm_predefine(const char *name, uint64_t context, int size, int first)
{
    struct group *group = group_strided(size, first, 1);
    struct comm *comm = comm_new(context, group, group, errhandler_initial());

    group_release(group);
    comm->name = memory_string(name);
    comm->team.object.handles = 0;
    return comm;
}

void comm_open(void)
{
    if (comm_world)
        return;
    group_open();
    comm_world = comm_predefine("MPI_COMM_WORLD", CONTEXT_WORLD, job.size, 0);
    comm_self = comm_predefine("MPI_COMM_SELF", CONTEXT_SELF, 1, job.rank);
}

const char *comm_label(const struct comm *comm)
{
    return comm->name && *comm->name ? comm->name : "an unnamed communicator";
}
