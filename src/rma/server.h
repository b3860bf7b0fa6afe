/* The target's side of active messages. It runs on whichever thread turns the engine, the progress thread included. */
#pragma once

#include "rma/window.h"

void server_open(struct window *window);

/* No rank has an active message left to send. */
void server_close(struct window *window);

/* Has that rank's server look again at what waits for a lock. */
void server_wake(struct window *window, int rank);

/* Asks again whether this rank's shared claim may overtake a writer, after that many nanoseconds, unless they are 0. */
void server_try_bypass_later(struct peer *target, int64_t delay);
