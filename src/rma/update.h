/* Accumulating into memory that this process can address, atomically against every other rank that can.
 *
 * An aligned element of up to 8 bytes takes one hardware atomic. Anything else runs the reduction kernels behind the
 * target's gate, which keeps out the atomics too: a rank says whose memory it is touching and then looks at the gate,
 * while one that has shut the gate waits until nobody is touching. So any mix of types, lengths and alignments is safe.
 */
#pragma once

#include "datatype/strides.h"
#include "rma/window.h"

/* Follows enum builtin_op, for MPI_Compare_and_swap. Its operand is the new value and then the one to compare. */
enum { OP_SWAP = BUILTIN_OP_END };

/* The most bytes in one update, unless they are a single run. */
enum { UPDATE_LIMIT = 16 << 10 };

struct update {
    int op;
    const struct datatype *basic; /* a builtin type */
    const void *operand;          /* packed */
    void *old;                    /* gets the packed values from before, unless it is NULL */
};

static inline size_t operand_bytes(int op, size_t bytes)
{
    return op == OP_NO_OP ? 0 : op == OP_SWAP ? 2 * bytes : bytes;
}

/* Updates one element. False, with nothing done, if the hardware cannot. */
bool update_atomically(struct peer *target, char *place, struct update update);

/* `place` holds whole elements. The first of these needs no engine lock. */
void update_behind_gate(struct peer *target, struct spread place, struct update update);
void update_apply(struct peer *target, struct spread place, struct update update);

/* For values that nobody else can touch. False if they stay as they are. */
bool update_packed(char *values, size_t bytes, struct update update);
