/* The engine lock. Every MPI call holds it from entry to return, so all of Godwit is written as if it had one
 * thread. It is let go only inside a wait and around a user's callback; shared state may change across those. */
#pragma once

void lock_enter(void);
void lock_leave(void);
