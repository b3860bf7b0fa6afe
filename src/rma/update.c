#include "rma/update.h"

#include "datatype/basic.h"
#include "datatype/kernel.h"
#include "rma/latch.h"

#include <string.h>

static op_kernel *update_kernel(struct update update)
{
    return kernel_find(update.op, update.basic, instruction_set_best());
}

static bool is_integer_sum(struct update update)
{
    enum family family = builtin_family(update.basic);

    return update.op == OP_SUM && (family == FAMILY_SIGNED || family == FAMILY_UNSIGNED);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type */
#define DEFINE_ATOMIC(type) \
    INLINE void update_##type(_Atomic type *word, struct update update) \
    { \
        type operand = 0, old, new; \
\
        if (update.op != OP_NO_OP) \
            memcpy(&operand, update.operand, sizeof operand); \
        if (is_integer_sum(update)) { \
            old = atomic_fetch_add(word, operand); \
        } else if (update.op == OP_NO_OP) { \
            old = atomic_load(word); \
        } else if (update.op == OP_REPLACE) { \
            old = atomic_exchange(word, operand); \
        } else if (update.op == OP_SWAP) { \
            memcpy(&old, (const char *)update.operand + sizeof old, sizeof old); \
            atomic_compare_exchange_strong(word, &old, operand); \
        } else { \
            op_kernel *kernel = update_kernel(update); \
\
            old = LOAD(*word); \
            do \
                kernel(&operand, &old, &new, 1); \
            while (!atomic_compare_exchange_weak(word, &old, new)); \
        } \
        if (update.old) \
            memcpy(update.old, &old, sizeof old); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_ATOMIC(uint8_t)
DEFINE_ATOMIC(uint16_t)
DEFINE_ATOMIC(uint32_t)
DEFINE_ATOMIC(uint64_t)

static OUT_OF_LINE void step_aside(struct peer *target, atomic_uint *touching)
{
    RELEASE(*touching, 0);
    await_change(&target->lock_block->gate, true);
    atomic_store(touching, target->rank + 1U);
}

bool update_atomically(struct peer *target, char *place, struct update update)
{
    atomic_uint *touching = &target->window->self->lock_block->touching;
    size_t size = update.basic->size;

    if (UNLIKELY(size > sizeof(uint64_t) || (size | (uintptr_t)place) & (size - 1)))
        return false;
    atomic_store(touching, target->rank + 1U);
    /* To queue for the gate instead would shut it on the next atomic in turn, and so on for as long as they come. */
    while (UNLIKELY(atomic_load(&target->lock_block->gate)))
        step_aside(target, touching);
    if (size == sizeof(uint64_t))
        update_uint64_t((void *)place, update);
    else if (size == sizeof(uint32_t))
        update_uint32_t((void *)place, update);
    else if (size == sizeof(uint16_t))
        update_uint16_t((void *)place, update);
    else
        update_uint8_t((void *)place, update);
    RELEASE(*touching, 0);
    return true;
}

static void gate_shut(struct peer *target)
{
    struct window *window = target->window;

    latch_take(&target->lock_block->gate);
    for (int i = 0; i < window->lock_block_count; i++)
        await_change(&window->lock_blocks[i].touching, target->rank + 1U);
}

bool update_packed(char *values, size_t bytes, struct update update)
{
    if (update.old)
        memcpy(update.old, values, bytes);
    if (update.op == OP_NO_OP ||
        (update.op == OP_SWAP && memcmp(values, (const char *)update.operand + bytes, bytes) != 0))
        return false;
    if (update.op == OP_REPLACE || update.op == OP_SWAP)
        memcpy(values, update.operand, bytes);
    else
        update_kernel(update)(update.operand, values, values, bytes / update.basic->size);
    return true;
}

void update_behind_gate(struct peer *target, struct spread place, struct update update)
{
    gate_shut(target);
    if (place.count) {
        char values[UPDATE_LIMIT];

        spread_gather(place, values);
        if (update_packed(values, place.bytes, update))
            spread_scatter(place, values);
    } else {
        update_packed(place.base, place.bytes, update);
    }
    RELEASE(target->lock_block->gate, false);
}

void update_apply(struct peer *target, struct spread place, struct update update)
{
    if (place.count || place.bytes != (size_t)update.basic->size || !update_atomically(target, place.base, update))
        update_behind_gate(target, place, update);
}
