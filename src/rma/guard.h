/* The lock of MPI_Win_lock: one word in the target's station. Neighbours claim it themselves, and the target's server
 * claims it for everyone else. A claim is never withdrawn. */
#pragma once

#include "rma/window.h"

struct claim guard_claim(struct station *target, enum lock_kind kind);

/* If the claim is not granted yet, a release will stir this rank's server, and so end any sleep. */
bool guard_granted(struct window *window, struct station *target, struct claim claim);

void guard_release(struct window *window, struct station *target, enum lock_kind kind);
