/* Synchronization. A call that does not fit the window's epochs is ERR_RMA_SYNC, and changes nothing. */
#pragma once

#include "rma/window.h"

/* Comes before each operation. */
int epoch_enter(struct peer *target);

/* No epoch is open, so the window may be freed. */
int epoch_check_closed(const struct window *window);

/* `last`: no epoch follows. */
int epoch_fence(struct window *window, bool last);

/* `unchecked` is MPI_MODE_NOCHECK. */
int epoch_post(struct window *window, struct group *origins, bool unchecked);
int epoch_start(struct window *window, struct group *targets, bool unchecked);
int epoch_complete(struct window *window);

/* MPI_Win_wait, or with `done` MPI_Win_test. */
int epoch_wait(struct window *window, int *done);

int epoch_lock(struct peer *target, enum lock_kind kind, bool unchecked);
int epoch_unlock(struct peer *target);
int epoch_lock_all(struct window *window, bool unchecked);
int epoch_unlock_all(struct window *window);

/* `local`: the operations need be complete only at this rank. */
int epoch_flush(struct peer *target, bool local);
int epoch_flush_all(struct window *window, bool local);
