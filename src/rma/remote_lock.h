/* Holding another node's lock by a flag (lock.h), which takes only remote writes and reads.
 *
 * A claim sets this rank's flag and reads all the others. If it meets a conflict, it withdraws and tries again a little
 * later. That is not fair, so it soon gives up, and the caller joins the lock's queue by a message. While anyone is in
 * that queue, every flag meets a conflict. tests/model/flags.pml checks this. */
#pragma once

#include "rma/window.h"

/* True if the lock is now held. It waits only for a bounded time. */
bool remote_lock_take(struct peer *target, enum lock_kind kind);

/* After a flush. */
void remote_lock_release(struct peer *target);

/* Flushes, and releases those on the window's list, all in the same few round trips. */
void remote_locks_release_all(struct window *window);
