/* The lock of MPI_Win_lock, in the target's lock block. Neighbours claim it themselves, and the target's server claims
 * it for everyone else. A claim is never withdrawn. Throughout, `target` is this rank or a neighbour. */
#pragma once

#include "rma/window.h"

/* A rank that has RDMA may hold the lock by a flag instead, with no server and no atomic (remote_lock.h). The flags are
 * a byte for each rank, which is an enum lock_kind, and then a summary of the lock block. Each side writes its own byte
 * before it reads the other's, so of two that conflict at least one sees that. Single bytes are never torn. */
enum summary { SUMMARY_KIND = 3, SUMMARY_EDITING = 4, SUMMARY_QUEUED = 8 };

static inline size_t lock_flags_bytes(const struct window *window)
{
    return (size_t)window->size + 1;
}

/* Before anyone can claim the lock. */
void window_lock_open_flags(struct peer *self);

/* The strongest claim among those flags. */
enum lock_kind lock_flags_combined(const _Atomic uint8_t *flags, int count);

/* Claims it for `rank`. If it cannot be granted yet, the server of the rank that called is woken when it is. */
struct claim window_lock_claim(struct peer *target, int rank, enum lock_kind kind);

/* Looks whether a claim that waited has been granted. */
bool window_lock_granted(const struct peer *target, int rank, struct claim *claim);

/* With a claim of LOCK_NONE, it only looks again at the flags. */
void window_lock_release(struct peer *target, struct claim claim);

/* Whoever waits for a shared claim must call this, and again after the nanoseconds that it returns, unless they are 0.
 * It lets readers pass a writer when the holders seem to wait for them. */
int64_t window_lock_try_bypass(struct peer *target);
