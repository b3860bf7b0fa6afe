/* How the chapters on collectives describe a call. */
#pragma once

#include "api/args.h"
#include "coll/coll.h"

/* Field by field and in place: GCC clears a struct this large with a string instruction, which is slow to start, and
 * copies a returned one with wide loads that must wait for the narrow stores before them. */
INLINE void args_blank(struct coll_args *args, enum coll_kind kind)
{
    args->kind = kind;
    args->root = 0;
    args->in_place = args->root_has_counts = false;
    args->op = NULL;
    args->send = (struct blocks){0};
    args->recv = (struct blocks){0};
}

/* One side of a call as the user gave it, with a block for each rank: `count` elements, or what the arrays say. */
struct side {
    const void *buf;
    MPI_Count count;
    MPI_Datatype type;
    enum { EQUAL_BLOCKS, WITH_COUNTS, WITH_TYPES } kind;
    struct numbers counts, displacements;
    const MPI_Datatype *types;
};

INLINE struct side side_equal(const void *buf, MPI_Count count, MPI_Datatype type)
{
    return (struct side){.buf = buf, .count = count, .type = type};
}

INLINE struct side side_varying(const void *buf, struct numbers counts, struct numbers displacements, MPI_Datatype type)
{
    return (struct side){
        .buf = buf, .type = type, .kind = WITH_COUNTS, .counts = counts, .displacements = displacements};
}

INLINE struct side side_typed(const void *buf, struct numbers counts, struct numbers displacements,
                              const MPI_Datatype *types)
{
    return (struct side){buf, 0, MPI_BYTE, WITH_TYPES, counts, displacements, types};
}

/* The caller frees blocks->types, whatever the result. */
int arg_block_arrays(struct side side, int ranks, struct blocks *blocks);

/* Refuses only a certain overlap: one address may serve both sides if datatypes or displacements keep them apart. */
INLINE int arg_apart(struct buffer send, struct buffer recv)
{
    if (UNLIKELY(buffer_start(send) == buffer_start(recv)) && buffer_bytes(send) && buffer_bytes(recv))
        return FAIL(ERR_BUFFER, "the send and receive buffers overlap. Use separate buffers, or MPI_IN_PLACE.");
    return OK;
}
