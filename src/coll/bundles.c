/* Short blocks that would each cross between two nodes, or two parts of one, travel together. */
#include "base/memory.h"
#include "coll/algorithm.h"
#include "datatype/recipe.h"

/* The blocks of one node's ranks, in a row that is in the order of the placement. */
static struct buffer row_part(struct buffer row, const struct placement *nodes, int node, int64_t block)
{
    return buffer_slice(row, nodes->starts[node] * block, placement_node_size(nodes, node) * block);
}

/* The rank of node `home` that deals with node `abroad`. */
static int agent_for(const struct placement *nodes, int home, int abroad)
{
    return nodes->ranks[nodes->starts[home] + abroad % placement_node_size(nodes, home)];
}

/* One block from each of `size` rows, which begin `stride` bytes apart. */
static struct datatype *column_type(int size, int64_t block, int64_t stride)
{
    struct recipe *recipe = recipe_new(COMBINER_HVECTOR, 3, 1);

    memcpy(recipe->numbers, (int64_t[]){size, block, stride}, 3 * sizeof(int64_t));
    recipe->types[0] = datatype_byte;
    return datatype_create_own(recipe, "the blocks of an all-to-all");
}

/* Each rank hands its blocks for a node to its own node's agent for that one. The two agents swap their matrices, and
 * hand out the columns. With N nodes of L ranks, a rank sends N / L messages of L L b over the network. */
void alltoall_nodes(struct sched *s, const struct coll_args *args)
{
    const struct tier *tier = sched_tier(s);
    const struct placement *nodes = tier->parts;
    int own = nodes->node_of[s->rank], size = tier->inner->size, rank = tier->inner->rank;
    const int *locals = nodes->ranks + nodes->starts[own];
    int64_t block = (int64_t)buffer_bytes(args->recv.data);
    struct buffer out = sched_scratch(s, s->size * block, datatype_byte), in = scratch_like(s, out);
    struct buffer *matrices = memory_zeroed((size_t)nodes->node_count, sizeof *matrices);

    placed_copy(s, nodes, out, args->in_place ? &args->recv : &args->send, true);
    for (int node = 0; node < nodes->node_count; node++) {
        struct buffer part = row_part(out, nodes, node, block);

        if (node != own && node % size != rank)
            sched_send(s, part, agent_for(nodes, own, node));
        if (node == own || node % size != rank)
            continue;
        matrices[node] = sched_scratch(s, size * part.count, datatype_byte);
        sched_copy(s, buffer_slice(matrices[node], rank * part.count, part.count), part);
        for (int local = 0; local < size; local++)
            if (local != rank)
                sched_recv(s, buffer_slice(matrices[node], local * part.count, part.count), locals[local]);
    }
    sched_wait(s);
    for (int node = 0; node < nodes->node_count; node++) {
        if (matrices[node].type) {
            sched_send(s, matrices[node], agent_for(nodes, node, own));
            matrices[node] = scratch_like(s, matrices[node]);
            sched_recv(s, matrices[node], agent_for(nodes, node, own));
        }
    }
    sched_wait(s);
    for (int node = 0; node < nodes->node_count; node++) {
        if (!matrices[node].type) {
            if (node != own)
                sched_recv(s, row_part(in, nodes, node, block), agent_for(nodes, own, node));
            continue;
        }

        struct datatype *type = column_type(placement_node_size(nodes, node), block, size * block);

        for (int local = 0; local < size; local++) {
            struct buffer column = {address_add(matrices[node].base, local * block), 1, type};

            if (local == rank)
                sched_copy(s, row_part(in, nodes, node, block), column);
            else
                sched_send(s, column, locals[local]);
        }
        datatype_release(type);
    }
    build_in_part(s, &(struct coll_args){.kind = COLL_ALLTOALL,
                                         .send.data = buffer_slice(row_part(out, nodes, own, block), 0, block),
                                         .recv.data = buffer_slice(row_part(in, nodes, own, block), 0, block)});
    placed_copy(s, nodes, in, &args->recv, false);
    free(matrices);
}

/* How many of a part's ranks send to each rank of a part of `size`, at most. */
static int senders_in(const struct placement *parts, int part, int size)
{
    return (placement_node_size(parts, part) + size - 1) / size;
}

/* Each rank sends its blocks for a part to the rank at its own place there, and an all-to-all inside each part hands
 * them on. With N parts that is N - 1 messages of P b / N. It suits a node, where one agent would be a bottleneck.
 * Where parts differ in size, every rank has rows for as many senders as any of its part, and some stay empty. */
void alltoall_lanes(struct sched *s, const struct coll_args *args)
{
    const struct tier *tier = sched_tier(s);
    const struct placement *parts = tier->parts;
    int size = tier->inner->size, rank = tier->inner->rank, rows = 0;

    for (int part = 0; part < parts->node_count; part++)
        rows += senders_in(parts, part, size);

    int64_t block = (int64_t)buffer_bytes(args->recv.data), row = size * block, column = rows * block;
    struct buffer out = sched_scratch(s, s->size * block, datatype_byte);
    struct buffer matrix = sched_scratch(s, rows * row, datatype_byte);
    struct buffer columns = scratch_like(s, matrix), in = scratch_like(s, matrix);
    struct datatype *type = column_type(size, block, column);

    memset(matrix.base, 0, (size_t)matrix.count);
    placed_copy(s, parts, out, args->in_place ? &args->recv : &args->send, true);
    for (int part = 0, first = 0; part < parts->node_count; first += senders_in(parts, part++, size)) {
        const int *peers = parts->ranks + parts->starts[part];
        int count = placement_node_size(parts, part);

        if (part == parts->node_of[s->rank]) {
            sched_copy(s, buffer_slice(matrix, first * row, row), row_part(out, parts, part, block));
            continue;
        }
        sched_send(s, row_part(out, parts, part, block), peers[rank % count]);
        for (int peer = rank; peer < count; peer += size)
            sched_recv(s, buffer_slice(matrix, (first + peer / size) * row, row), peers[peer]);
    }
    sched_wait(s);
    for (int i = 0; i < rows; i++)
        sched_copy(s, (struct buffer){address_add(columns.base, i * block), 1, type},
                   buffer_slice(matrix, i * row, row));
    datatype_release(type);
    build_in_part(s, &(struct coll_args){.kind = COLL_ALLTOALL,
                                         .send.data = buffer_slice(columns, 0, column),
                                         .recv.data = buffer_slice(in, 0, column)});
    sched_wait(s);
    for (int part = 0, first = 0; part < parts->node_count; first += senders_in(parts, part++, size))
        for (int peer = 0; peer < placement_node_size(parts, part); peer++)
            sched_copy(s, block_at(&args->recv, parts->ranks[parts->starts[part] + peer]),
                       buffer_slice(in, peer % size * column + (first + peer / size) * block, block));
}

/* Only the root of a gatherv or scatterv knows the lengths. So each block gets a parcel of one size, and the parcels
 * are gathered or scattered as equal blocks. One that does not fit follows by itself. */
static int64_t parcel_bytes(void)
{
    return (int64_t)round_up(sizeof(struct parcel) + (size_t)thresholds.tiny_bytes, _Alignof(struct parcel));
}

static struct buffer parcels_new(struct sched *s, int count)
{
    struct buffer parcels = sched_scratch(s, count * parcel_bytes(), datatype_byte);

    memset(parcels.base, 0, (size_t)parcels.count);
    return buffer_slice(parcels, 0, parcel_bytes());
}

static struct buffer parcel_at(struct buffer first, int rank)
{
    return buffer_slice(first, rank * first.count, first.count);
}

static void parcel_pack(struct sched *s, struct buffer parcel, struct buffer block)
{
    ((struct parcel *)parcel.base)->bytes = buffer_bytes(block);
    if (parcel_holds_block(parcel))
        sched_copy(s, parcel_content(parcel), block);
}

/* A gather of parcels, then one round for the long blocks. */
void gather_parcels(struct sched *s, const struct coll_args *args)
{
    bool is_root = s->rank == args->root;
    struct buffer parcels = parcels_new(s, is_root ? s->size : 1);

    if (!is_root)
        parcel_pack(s, parcels, args->send.data);
    gather_nodes(
        s,
        &(struct coll_args){
            .kind = COLL_GATHER, .root = args->root, .in_place = is_root, .send.data = parcels, .recv.data = parcels});
    sched_wait(s);
    if (!is_root && !parcel_holds_block(parcels))
        sched_send(s, args->send.data, args->root);
    for (int peer = 0; is_root && peer < s->size; peer++)
        if (peer != s->rank)
            sched_unpack(s, block_at(&args->recv, peer), parcel_at(parcels, peer), peer);
    if (is_root && !args->in_place)
        sched_copy(s, block_at(&args->recv, s->rank), args->send.data);
}

/* A scatter of parcels, then one round for the long blocks. */
void scatter_parcels(struct sched *s, const struct coll_args *args)
{
    bool is_root = s->rank == args->root;
    struct buffer parcels = parcels_new(s, is_root ? s->size : 1);

    for (int peer = 0; is_root && peer < s->size; peer++)
        if (peer != s->rank)
            parcel_pack(s, parcel_at(parcels, peer), block_at(&args->send, peer));
    scatter_nodes(
        s,
        &(struct coll_args){
            .kind = COLL_SCATTER, .root = args->root, .in_place = is_root, .send.data = parcels, .recv.data = parcels});
    sched_wait(s);
    if (!is_root)
        sched_unpack(s, args->recv.data, parcels, args->root);
    for (int peer = 0; is_root && peer < s->size; peer++)
        if (peer != s->rank && !parcel_holds_block(parcel_at(parcels, peer)))
            sched_send(s, block_at(&args->send, peer), peer);
    if (is_root && !args->in_place)
        sched_copy(s, args->recv.data, block_at(&args->send, s->rank));
}
