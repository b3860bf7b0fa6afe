/* MPI is open while the world of MPI_Init or any session is. Each of them opens it once, and closes it once. */
#pragma once

#include <stdbool.h>

/* These let go of the engine lock. */
int lifetime_open(bool by_session);
void lifetime_close(void);

/* A session opens MPI without waiting for the other ranks. This comes before anything that needs them. */
int lifetime_await_peers(void);

/* More than one has it open. */
bool lifetime_is_shared(void);
