/* Godwit's own thread, which advances messages while the application is outside MPI. */
#pragma once

/* Starts the thread that GODWIT_PROGRESS asks for, if any, and chooses how the engine is locked. */
int helper_start(void);

/* Ends it, letting go of the lock meanwhile. */
void helper_stop(void);
