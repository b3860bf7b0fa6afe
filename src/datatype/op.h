/* Reduction operators. */
#pragma once

#include "datatype/buffer.h"

/* out[i] = left[i] op right[i] for `count` elements. `out` is one of the operands or overlaps neither.
 * No pointer need be aligned, since an operand may lie inside a frame. */
typedef void op_kernel(const void *left, const void *right, void *out, size_t count);

struct op {
    struct object object; /* a predefined operator's id is its enum builtin_op */
    bool commutative;
    bool fortran; /* the user's function takes a Fortran handle */
    /* A user's operator, else NULL: inout = in op inout. It lets go of the engine lock meanwhile. */
    void (*call)(struct op *op, const void *in, struct buffer inout);
    void (*function)(void); /* the user's, for `call` to cast and run */
};

extern struct table op_table;

/* Part of datatype_open. */
void op_open(void);

/* ERR_OP unless the operator is defined on the type. REPLACE and NO_OP reduce nothing, so they are refused. */
int op_check(const struct op *op, struct datatype *type);

/* The kernel of a predefined operator on a contiguous predefined type whose size is a power of two; otherwise NULL. */
op_kernel *op_contiguous_kernel(const struct op *op, const struct datatype *type);

/* inout = in op inout, for any operator and type that passed op_check. `in` is laid out like `inout`. */
void op_apply(struct op *op, const void *in, struct buffer inout);

void op_retain(struct op *op);
void op_release(struct op *op);
