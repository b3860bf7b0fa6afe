/* Neighborhood collectives. As with the others, one description of a call serves all three forms. */
#include "coll/neighbor/neighbor.h"

#include "api/collective.h"
#include "api/request.h"
#include "comm/topology.h"

#include <stdlib.h>

INLINE int arg_neighborhood(const struct comm *comm, struct neighborhood *around)
{
    const struct topology *topology = comm->topology;

    if (UNLIKELY(!topology))
        return FAIL(ERR_TOPOLOGY,
                    "%s has no topology. Use a communicator from MPI_Cart_create, MPI_Graph_create or "
                    "MPI_Dist_graph_create.",
                    comm_label(comm));
    *around = (struct neighborhood){topology->in.count, topology->out.count, topology->in.ranks, topology->out.ranks,
                                    topology->kind == TOPOLOGY_GRID};
    return OK;
}

/* A side with no edges needs neither a buffer nor arrays. */
INLINE int arg_edges(struct side side, int degree, struct blocks *blocks)
{
    if (!degree) {
        blocks->data = buffer_of_bytes(NULL, 0);
        return arg_count(side.count);
    }
    TRY(arg_buffer(side.buf, side.count, side.type, &blocks->data));
    return side.kind == EQUAL_BLOCKS ? OK : arg_block_arrays(side, degree, blocks);
}

OUT_OF_LINE static int neighbor_request(struct team *team, const struct coll_args *args, const struct form *form)
{
    struct info *info;
    struct sched s;

    TRY(arg_info(form->info, &info));
    TRY(arg_pointer(form->request, "request"));
    sched_init(&s, team);
    if (form->kind == FORM_PERSISTENT)
        neighbor_plan(&s, args, info_is_true(info, "godwit_show_plan"));
    else
        coll_build_again(&s, args);
    *form->request = request_handle(sched_request(&s, form->kind == FORM_PERSISTENT));
    return OK;
}

static int exchange(enum coll_kind kind, struct side send, struct side recv, struct comm *comm, const struct form *form)
{
    struct coll_args args;

    args_blank(&args, kind);
    TRY(arg_neighborhood(comm, &args.neighborhood));

    int error = arg_edges(send, args.neighborhood.out_count, &args.send);

    if (!error)
        error = arg_edges(recv, args.neighborhood.in_count, &args.recv);
    if (!error)
        error = form->kind == FORM_BLOCKING ? coll_run(&comm->team, &args) : neighbor_request(&comm->team, &args, form);
    free(args.send.types);
    free(args.recv.types);
    return error;
}

int api_neighbor_allgather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                           MPI_Count recvcount, MPI_Datatype recvtype, struct comm *comm, const struct form *form)
{
    return exchange(COLL_NEIGHBOR_ALLGATHER, side_equal(sendbuf, sendcount, sendtype),
                    side_equal(recvbuf, recvcount, recvtype), comm, form);
}

int api_neighbor_allgatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                            struct numbers recvcounts, struct numbers displs, MPI_Datatype recvtype, struct comm *comm,
                            const struct form *form)
{
    return exchange(COLL_NEIGHBOR_ALLGATHER, side_equal(sendbuf, sendcount, sendtype),
                    side_varying(recvbuf, recvcounts, displs, recvtype), comm, form);
}

int api_neighbor_alltoall(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                          MPI_Count recvcount, MPI_Datatype recvtype, struct comm *comm, const struct form *form)
{
    return exchange(COLL_NEIGHBOR_ALLTOALL, side_equal(sendbuf, sendcount, sendtype),
                    side_equal(recvbuf, recvcount, recvtype), comm, form);
}

int api_neighbor_alltoallv(const void *sendbuf, struct numbers sendcounts, struct numbers sdispls,
                           MPI_Datatype sendtype, void *recvbuf, struct numbers recvcounts, struct numbers rdispls,
                           MPI_Datatype recvtype, struct comm *comm, const struct form *form)
{
    return exchange(COLL_NEIGHBOR_ALLTOALL, side_varying(sendbuf, sendcounts, sdispls, sendtype),
                    side_varying(recvbuf, recvcounts, rdispls, recvtype), comm, form);
}

int api_neighbor_alltoallw(const void *sendbuf, struct numbers sendcounts, const MPI_Aint sdispls[],
                           const MPI_Datatype sendtypes[], void *recvbuf, struct numbers recvcounts,
                           const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], struct comm *comm,
                           const struct form *form)
{
    const bool wide = sizeof(MPI_Aint) == sizeof(int64_t);

    return exchange(COLL_NEIGHBOR_ALLTOALL, side_typed(sendbuf, sendcounts, (struct numbers){sdispls, wide}, sendtypes),
                    side_typed(recvbuf, recvcounts, (struct numbers){rdispls, wide}, recvtypes), comm, form);
}
