/* The target's side of orders. It runs on whichever thread turns the engine, the helper included. */
#pragma once

#include "rma/window.h"

void server_open(struct window *window);

/* No rank has an order left to send. */
void server_close(struct window *window);

/* Has that rank's server look again at what waits for a lock. */
void server_stir(struct window *window, int rank);
