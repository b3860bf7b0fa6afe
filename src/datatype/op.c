/* Operators. A predefined one applies to any datatype that consists of one builtin type: contiguous data goes straight
 * to its kernel, and the rest, padded pairs included, is packed in pieces, combined and unpacked. */
#include "datatype/op.h"

#include "base/error.h"
#include "datatype/kernel.h"

#include <stdlib.h>

enum { PIECE_BYTES = 4096 };

#define OP_NAME(name) "MPI_" #name,
static const char names[][sizeof "MPI_REPLACE"] = {BUILTIN_OPS(OP_NAME)};
static struct op builtins[BUILTIN_OP_END];

struct table op_table;

void op_open(void)
{
    for (int id = 0; id < BUILTIN_OP_END; id++) {
        builtins[id].object = (struct object){table_add(&op_table, &builtins[id]), .references = 1, .handles = 1};
        builtins[id].commutative = id != OP_REPLACE && id != OP_NO_OP;
    }
}

static op_kernel *kernel_of(const struct op *op, const struct datatype *type)
{
    return kernel_find(op->object.id, type->uniform, instruction_set_best());
}

static OUT_OF_LINE int check_first_use(const struct op *op, struct datatype *type)
{
    if (type->uniform && kernel_of(op, type)) {
        type->operators |= 1 << op->object.id;
        return OK;
    }

    const char *name = names[op->object.id];

    if (op->object.id == OP_REPLACE || op->object.id == OP_NO_OP)
        return FAIL(ERR_OP, "%s serves only one-sided calls. Reduce with another operator.", name);
    if (!type->size)
        return OK;
    return FAIL(ERR_OP, "%s is not defined on %s. Use another datatype, or an operator from MPI_Op_create.", name,
                type->uniform ? datatype_name(type->uniform) : "a datatype that mixes basic types");
}

int op_check(const struct op *op, struct datatype *type)
{
    return op->call || LIKELY(type->operators >> op->object.id & 1) ? OK : check_first_use(op, type);
}

op_kernel *op_contiguous_kernel(const struct op *op, const struct datatype *type)
{
    return !op->call && type->predefined && type->contiguous ? kernel_of(op, type) : NULL;
}

static OUT_OF_LINE void apply_packed(op_kernel *kernel, const void *in, struct buffer inout)
{
    char left[PIECE_BYTES], right[PIECE_BYTES];
    size_t each = inout.type->uniform->size, total = buffer_bytes(inout), most = PIECE_BYTES / each * each;

    for (size_t offset = 0; offset < total; offset += most) {
        size_t bytes = MIN(total - offset, most);

        buffer_pack((struct buffer){(void *)in, inout.count, inout.type}, offset, left, bytes);
        buffer_pack(inout, offset, right, bytes);
        kernel(left, right, right, bytes / each);
        buffer_unpack(inout, offset, right, bytes);
    }
}

void op_apply(struct op *op, const void *in, struct buffer inout)
{
    const struct datatype *type = inout.type;

    if (!buffer_bytes(inout))
        return;
    if (op->call)
        op->call(op, in, inout);
    else if (buffer_is_direct(inout) && buffer_is_direct((struct buffer){(void *)in, inout.count, inout.type}))
        kernel_of(op, type)(address_add(in, type->true_lb), buffer_start(inout), buffer_start(inout),
                            buffer_bytes(inout) / type->uniform->size);
    else
        apply_packed(kernel_of(op, type), in, inout);
}

void op_retain(struct op *op)
{
    op->object.references++;
}

void op_release(struct op *op)
{
    if (--op->object.references)
        return;
    table_remove(&op_table, op->object.id);
    free(op);
}
