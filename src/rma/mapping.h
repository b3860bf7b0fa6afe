/* A window's memory and lock blocks, and which ranks are neighbours: those that have each other's mapped. */
#pragma once

#include "rma/window.h"

/* Collective. It makes the neighbours' peers, and fails on every rank or on none. */
int mapping_open(struct window *window, const struct window_plan *plan);
void mapping_close(struct window *window);
