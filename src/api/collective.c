/* Collective communication. Each body checks the arguments that are significant on this rank and describes the
 * call in a `struct coll_args`, where the others stay zero; the same description then serves all three forms. */
#include "api/collective.h"

#include "api/request.h"
#include "base/memory.h"

OUT_OF_LINE static int collective_request(struct team *team, const struct coll_args *args, const struct form *form)
{
    struct info *info;
    struct sched s;

    TRY(arg_info(form->info, &info));
    TRY(arg_pointer(form->request, "request"));
    sched_init(&s, team);
    coll_build(&s, args);
    *form->request = request_handle(sched_request(&s, form->kind == FORM_PERSISTENT));
    return OK;
}

INLINE int collective_issue(struct comm *comm, const struct coll_args *args, const struct form *form)
{
    return form->kind == FORM_BLOCKING ? coll_run(&comm->team, args) : collective_request(&comm->team, args, form);
}

INLINE int arg_root(const struct team *team, int root, struct coll_args *args)
{
    if (team->inter && (root == MPI_ROOT || root == MPI_PROC_NULL))
        args->root = root == MPI_ROOT ? ROOT_HERE : ROOT_BESIDE;
    else if (LIKELY(root >= 0 && root < team->remote.size))
        args->root = root;
    else
        return FAIL(ERR_ROOT, "the root %d is not a rank of the %s. Use 0 to %d%s.", root,
                    team->inter ? "remote group" : "communicator", team->remote.size - 1,
                    team->inter ? ", or MPI_ROOT or MPI_PROC_NULL in the root's own group" : "");
    return OK;
}

INLINE bool is_root(const struct team *team, const struct coll_args *args)
{
    return args->root == (team->inter ? ROOT_HERE : team->rank);
}

/* Whether MPI_IN_PLACE stands for `buf`. Where it may not, arg_buffer goes on to refuse it. */
INLINE bool takes_in_place(const struct team *team, const void *buf, struct coll_args *args)
{
    return args->in_place = buf == MPI_IN_PLACE && !team->inter;
}

int arg_block_arrays(struct side side, int ranks, struct blocks *blocks)
{
    TRY(arg_pointer(side.counts.values, "for the counts"));
    TRY(arg_pointer(side.displacements.values, "for the displacements"));
    blocks->counts = side.counts;
    blocks->displacements = side.displacements;
    if (side.kind == WITH_TYPES) {
        TRY(arg_pointer(side.types, "for the datatypes"));
        blocks->types = memory_zeroed((size_t)ranks, sizeof(struct datatype *));
    }
    for (int rank = 0; rank < ranks; rank++) {
        struct buffer block = block_at(blocks, rank);
        /* Programs commonly leave the datatype of an empty block null. */
        MPI_Datatype type = side.kind == WITH_TYPES && block.count ? side.types[rank] : side.type;

        TRY(arg_buffer(block.count ? block.base : NULL, block.count, type, &block));
        if (side.kind == WITH_TYPES)
            blocks->types[rank] = block.type;
    }
    return OK;
}

INLINE int arg_blocks(const struct team *team, struct side side, struct blocks *blocks)
{
    TRY(arg_buffer(side.buf, side.count, side.type, &blocks->data));
    return side.kind == EQUAL_BLOCKS ? OK : arg_block_arrays(side, team->remote.size, blocks);
}

/* The side that is a single block, on a rank that also has all the `blocks`. */
INLINE int arg_own_block(const struct team *team, struct side side, struct buffer *own, const struct blocks *blocks,
                         struct coll_args *args)
{
    if (takes_in_place(team, side.buf, args))
        return OK;
    TRY(arg_buffer(side.buf, side.count, side.type, own));
    TRY(arg_apart(*own, block_at(blocks, 0)));
    return team->inter ? OK : arg_apart(*own, block_at(blocks, team->rank));
}

int api_barrier(struct comm *comm, const struct form *form)
{
    static const struct coll_args args = {.kind = COLL_BARRIER};

    return collective_issue(comm, &args, form);
}

int api_bcast(void *buffer, MPI_Count count, MPI_Datatype type, int root, struct comm *comm, const struct form *form)
{
    struct coll_args args;

    args_blank(&args, COLL_BCAST);
    TRY(arg_root(&comm->team, root, &args));
    if (args.root != ROOT_BESIDE)
        TRY(arg_buffer(buffer, count, type, &args.recv.data));
    return collective_issue(comm, &args, form);
}

/* A gather or a scatter: `all` is the root's side, and `one` each rank's. */
static int gather_or_scatter(enum coll_kind kind, struct side all, struct side one, int root, struct comm *comm,
                             const struct form *form)
{
    struct coll_args args;
    struct blocks *blocks = kind == COLL_GATHER ? &args.recv : &args.send;
    struct buffer *own = kind == COLL_GATHER ? &args.send.data : &args.recv.data;

    args_blank(&args, kind);
    TRY(arg_root(&comm->team, root, &args));
    args.root_has_counts = all.kind == WITH_COUNTS;
    if (is_root(&comm->team, &args)) {
        TRY(arg_blocks(&comm->team, all, blocks));
        if (!comm->team.inter)
            TRY(arg_own_block(&comm->team, one, own, blocks, &args));
    } else if (args.root != ROOT_BESIDE) {
        TRY(arg_buffer(one.buf, one.count, one.type, own));
    }
    return collective_issue(comm, &args, form);
}

int api_gather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount,
               MPI_Datatype recvtype, int root, struct comm *comm, const struct form *form)
{
    return gather_or_scatter(COLL_GATHER, side_equal(recvbuf, recvcount, recvtype),
                             side_equal(sendbuf, sendcount, sendtype), root, comm, form);
}

int api_gatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                struct numbers recvcounts, struct numbers displs, MPI_Datatype recvtype, int root, struct comm *comm,
                const struct form *form)
{
    return gather_or_scatter(COLL_GATHER, side_varying(recvbuf, recvcounts, displs, recvtype),
                             side_equal(sendbuf, sendcount, sendtype), root, comm, form);
}

int api_scatter(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount,
                MPI_Datatype recvtype, int root, struct comm *comm, const struct form *form)
{
    return gather_or_scatter(COLL_SCATTER, side_equal(sendbuf, sendcount, sendtype),
                             side_equal(recvbuf, recvcount, recvtype), root, comm, form);
}

int api_scatterv(const void *sendbuf, struct numbers sendcounts, struct numbers displs, MPI_Datatype sendtype,
                 void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root, struct comm *comm,
                 const struct form *form)
{
    return gather_or_scatter(COLL_SCATTER, side_varying(sendbuf, sendcounts, displs, sendtype),
                             side_equal(recvbuf, recvcount, recvtype), root, comm, form);
}

static int allgather(struct side send, struct side recv, struct comm *comm, const struct form *form)
{
    struct coll_args args;

    args_blank(&args, COLL_ALLGATHER);
    TRY(arg_blocks(&comm->team, recv, &args.recv));
    TRY(arg_own_block(&comm->team, send, &args.send.data, &args.recv, &args));
    return collective_issue(comm, &args, form);
}

int api_allgather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount,
                  MPI_Datatype recvtype, struct comm *comm, const struct form *form)
{
    return allgather(side_equal(sendbuf, sendcount, sendtype), side_equal(recvbuf, recvcount, recvtype), comm, form);
}

int api_allgatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                   struct numbers recvcounts, struct numbers displs, MPI_Datatype recvtype, struct comm *comm,
                   const struct form *form)
{
    return allgather(side_equal(sendbuf, sendcount, sendtype), side_varying(recvbuf, recvcounts, displs, recvtype),
                     comm, form);
}

static int arg_exchange(const struct team *team, struct side send, struct side recv, struct coll_args *args)
{
    int compared = team->inter ? 0 : team->rank;

    TRY(arg_blocks(team, recv, &args->recv));
    if (takes_in_place(team, send.buf, args))
        return OK;
    TRY(arg_blocks(team, send, &args->send));
    return arg_apart(block_at(&args->send, compared), block_at(&args->recv, compared));
}

static int alltoall(struct side send, struct side recv, struct comm *comm, const struct form *form)
{
    struct coll_args args;

    args_blank(&args, COLL_ALLTOALL);
    int error = arg_exchange(&comm->team, send, recv, &args);
    if (!error)
        error = collective_issue(comm, &args, form);
    free(args.send.types);
    free(args.recv.types);
    return error;
}

int api_alltoall(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount,
                 MPI_Datatype recvtype, struct comm *comm, const struct form *form)
{
    return alltoall(side_equal(sendbuf, sendcount, sendtype), side_equal(recvbuf, recvcount, recvtype), comm, form);
}

int api_alltoallv(const void *sendbuf, struct numbers sendcounts, struct numbers sdispls, MPI_Datatype sendtype,
                  void *recvbuf, struct numbers recvcounts, struct numbers rdispls, MPI_Datatype recvtype,
                  struct comm *comm, const struct form *form)
{
    return alltoall(side_varying(sendbuf, sendcounts, sdispls, sendtype),
                    side_varying(recvbuf, recvcounts, rdispls, recvtype), comm, form);
}

int api_alltoallw(const void *sendbuf, struct numbers sendcounts, struct numbers sdispls,
                  const MPI_Datatype sendtypes[], void *recvbuf, struct numbers recvcounts, struct numbers rdispls,
                  const MPI_Datatype recvtypes[], struct comm *comm, const struct form *form)
{
    return alltoall(side_typed(sendbuf, sendcounts, sdispls, sendtypes),
                    side_typed(recvbuf, recvcounts, rdispls, recvtypes), comm, form);
}

INLINE int arg_reduction_op(MPI_Op handle, struct datatype *type, struct coll_args *args)
{
    TRY(arg_op(handle, &args->op));
    return op_check(args->op, type);
}

/* For a rank that gives `total` elements and gets `recvcount`. */
INLINE int arg_reduction(const struct team *team, const void *sendbuf, MPI_Count total, void *recvbuf,
                         MPI_Count recvcount, MPI_Datatype type, MPI_Op op, struct coll_args *args)
{
    if (takes_in_place(team, sendbuf, args)) {
        TRY(arg_buffer(recvbuf, total, type, &args->recv.data));
        args->recv.data.count = recvcount;
    } else {
        TRY(arg_buffer(sendbuf, total, type, &args->send.data));
        TRY(arg_buffer(recvbuf, recvcount, type, &args->recv.data));
        TRY(arg_apart(args->send.data, args->recv.data));
    }
    return arg_reduction_op(op, args->recv.data.type, args);
}

/* For a rank that only gives, or only gets. */
INLINE int arg_operand(const void *buf, MPI_Count count, MPI_Datatype type, MPI_Op op, struct buffer *data,
                       struct coll_args *args)
{
    TRY(arg_buffer(buf, count, type, data));
    return arg_reduction_op(op, data->type, args);
}

int api_reduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype type, MPI_Op op, int root,
               struct comm *comm, const struct form *form)
{
    struct coll_args args;

    args_blank(&args, COLL_REDUCE);
    TRY(arg_root(&comm->team, root, &args));
    if (args.root == ROOT_HERE)
        TRY(arg_operand(recvbuf, count, type, op, &args.recv.data, &args));
    else if (is_root(&comm->team, &args))
        TRY(arg_reduction(&comm->team, sendbuf, count, recvbuf, count, type, op, &args));
    else if (args.root != ROOT_BESIDE)
        TRY(arg_operand(sendbuf, count, type, op, &args.send.data, &args));
    return collective_issue(comm, &args, form);
}

int api_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype type, MPI_Op op, struct comm *comm,
                  const struct form *form)
{
    struct coll_args args;

    args_blank(&args, COLL_ALLREDUCE);
    TRY(arg_reduction(&comm->team, sendbuf, count, recvbuf, count, type, op, &args));
    return collective_issue(comm, &args, form);
}

static int count_overflow(void)
{
    return FAIL(ERR_COUNT, "the counts of all ranks add up to more than an MPI_Count holds. Check the counts.");
}

int api_reduce_scatter_block(const void *sendbuf, void *recvbuf, MPI_Count recvcount, MPI_Datatype type, MPI_Op op,
                             struct comm *comm, const struct form *form)
{
    struct coll_args args;
    MPI_Count total;

    args_blank(&args, COLL_REDUCE_SCATTER);
    TRY(arg_count(recvcount));
    if (__builtin_mul_overflow(recvcount, comm->team.local.size, &total))
        return count_overflow();
    TRY(arg_reduction(&comm->team, sendbuf, total, recvbuf, recvcount, type, op, &args));
    return collective_issue(comm, &args, form);
}

int api_reduce_scatter(const void *sendbuf, void *recvbuf, struct numbers recvcounts, MPI_Datatype type, MPI_Op op,
                       struct comm *comm, const struct form *form)
{
    struct coll_args args;
    MPI_Count total = 0;

    args_blank(&args, COLL_REDUCE_SCATTER);
    TRY(arg_pointer(recvcounts.values, "recvcounts"));
    args.recv.counts = recvcounts;
    for (int rank = 0; rank < comm->team.local.size; rank++) {
        TRY(arg_count(numbers_at(recvcounts, rank)));
        if (__builtin_add_overflow(total, numbers_at(recvcounts, rank), &total))
            return count_overflow();
    }
    TRY(arg_reduction(&comm->team, sendbuf, total, recvbuf, numbers_at(recvcounts, comm->team.rank), type, op, &args));
    return collective_issue(comm, &args, form);
}

static int scan(enum coll_kind kind, const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype type, MPI_Op op,
                struct comm *comm, const struct form *form)
{
    struct coll_args args;

    args_blank(&args, kind);
    TRY(arg_intra(comm));
    /* The first rank of an exclusive scan needs no receive buffer, but is refused an aliased one like the others. */
    if (kind == COLL_EXSCAN && comm->team.rank == 0 && sendbuf != MPI_IN_PLACE && sendbuf != recvbuf)
        TRY(arg_operand(sendbuf, count, type, op, &args.send.data, &args));
    else
        TRY(arg_reduction(&comm->team, sendbuf, count, recvbuf, count, type, op, &args));
    return collective_issue(comm, &args, form);
}

int api_scan(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype type, MPI_Op op, struct comm *comm,
             const struct form *form)
{
    return scan(COLL_SCAN, sendbuf, recvbuf, count, type, op, comm, form);
}

int api_exscan(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype type, MPI_Op op, struct comm *comm,
               const struct form *form)
{
    return scan(COLL_EXSCAN, sendbuf, recvbuf, count, type, op, comm, form);
}
