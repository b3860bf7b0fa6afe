/* Puts, gets and accumulates. */
#pragma once

#include "rma/active_message.h"

/* The arguments are checked, all but the range. A buffer that the call lacks has no bytes. */
struct access {
    enum am_kind kind; /* not AM_NOTHING or AM_PUT_LONG */
    int op;
    struct buffer origin, result; /* a get fills `result` */
    struct buffer target;         /* with no base */
    int64_t displacement;
    struct request *request; /* from origin_request_new, or NULL */
};

/* An operation of more bytes lets other traffic move meanwhile. */
enum { LONG_OPERATION = 1 << 20 };

int access_begin(struct peer *target, const struct access *access);

/* The short way. It finds that run of bytes if it is mapped, in range and in an epoch; else NULL. */
INLINE char *access_place(struct window *window, int rank, int64_t displacement, uint64_t bytes)
{
    const struct peer *target = LIKELY((unsigned)rank < (unsigned)window->size) ? window->peers[rank] : NULL;
    int64_t offset;

    if (UNLIKELY(!target || !target->mapped || !(window->all_open | target->open) ||
                 __builtin_mul_overflow(displacement, target->unit, &offset) ||
                 (uint64_t)offset > (uint64_t)target->size || bytes > (uint64_t)(target->size - offset)))
        return NULL;
    window->accessed = true;
    return address_add(target->base, offset);
}
