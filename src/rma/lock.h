/* The lock of MPI_Win_lock, in the target's lock block. Neighbours claim it themselves, and the target's server claims
 * it for everyone else. A claim is never withdrawn. Throughout, `target` is this rank or a neighbour. */
#pragma once

#include "rma/window.h"

/* Claims it for `rank`. If it cannot be granted yet, the server of the rank that called is woken when it is. */
struct claim window_lock_claim(struct peer *target, int rank, enum lock_kind kind);

/* Looks whether a claim that waited has been granted. */
bool window_lock_granted(const struct peer *target, int rank, struct claim *claim);

void window_lock_release(struct peer *target, struct claim claim);

/* Whoever waits for a shared claim must call this, and again after the nanoseconds that it returns, unless they are 0.
 * It lets readers pass a writer when the holders seem to wait for them. */
int64_t window_lock_try_bypass(struct peer *target);
