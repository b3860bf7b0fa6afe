/* Reduction operators. */
#include "api/datatype.h"
#include "api/language.h"
#include "api/local_work.h"
#include "base/memory.h"

#include <limits.h>

/* The callback gets a handle of its own, since the user may have freed theirs while a reduction was under way. */
static void user_call(struct op *op, const void *in, struct buffer inout, bool large)
{
    MPI_Datatype handle = type_handle_new(inout.type);
    /* The second numbers are the upper halves for a Fortran procedure whose default INTEGER has eight bytes. */
    _Alignas(int64_t) int count[2] = {(int)inout.count},
                          number[2] = {api_type_toint(handle), -(api_type_toint(handle) < 0)};
    void *type = op->fortran ? (void *)number : &handle;
    void (*function)(void) = op->function;

    engine_unlock();
    if (large)
        ((MPI_User_function_c *)function)((void *)in, inout.base, &(MPI_Count){inout.count}, type);
    else
        ((MPI_User_function *)function)((void *)in, inout.base, count, type);
    lock_enter();
    type_handle_free(inout.type);
}

static void user_call_large(struct op *op, const void *in, struct buffer inout)
{
    user_call(op, in, inout, true);
}

static void user_call_classic(struct op *op, const void *in, struct buffer inout)
{
    for (int64_t first = 0; first < inout.count; first += INT_MAX)
        user_call(op, address_add(in, first * inout.type->extent),
                  buffer_slice(inout, first, MIN(inout.count - first, INT_MAX)), false);
}

int api_op_create(void (*function)(void), int commute, MPI_Op *handle, bool large)
{
    if (!function)
        return FAIL(ERR_ARG, "the operator's function is NULL. Pass one.");

    struct op *op = NEW(struct op);

    op->object = (struct object){table_add(&op_table, op), .references = 1, .handles = 1};
    op->commutative = commute;
    op->fortran = language_take((uintptr_t)function) != LANGUAGE_C;
    op->call = large ? user_call_large : user_call_classic;
    op->function = function;
    *handle = abi_op_handle(op->object.id);
    return OK;
}

int api_op_free(struct op *op)
{
    if (!op->call)
        return FAIL(ERR_OP, "a predefined operator cannot be freed. Free only those from MPI_Op_create.");
    op->object.handles--;
    op_release(op);
    return OK;
}

int api_op_commutative(struct op *op, int *commute)
{
    *commute = op->commutative;
    return OK;
}

int api_reduce_local(const void *inbuf, void *inoutbuf, MPI_Count count, MPI_Datatype type, struct op *op)
{
    struct buffer in, inout;

    TRY(arg_buffer(inbuf, count, type, &in));
    TRY(arg_buffer(inoutbuf, count, type, &inout));
    TRY(op_check(op, inout.type));
    if (inbuf == inoutbuf && buffer_bytes(inout))
        return FAIL(ERR_BUFFER, "inbuf and inoutbuf are the same. Pass two separate buffers.");

    if (!op->call) {
        local_work_begin(inout);
        op_apply(op, inbuf, inout);
        local_work_end(inout);
        return OK;
    }

    /* The user's function may free either handle. */
    op_retain(op);
    datatype_retain(inout.type);
    op_apply(op, inbuf, inout);
    datatype_release(inout.type);
    op_release(op);
    return OK;
}
