/* The engine's life. It may be opened and closed any number of times, and knows nothing of MPI_COMM_WORLD. */
#pragma once

#include "boot/boot.h"

/* Starts the progress thread. The first time, it also loads the settings, boots, and meets the other ranks. It waits
 * for them unless a session is opening MPI. */
int engine_open(void);

/* Until this has returned, the process can send only to itself, and only if the library matches. */
int engine_await_peers(void);

/* Opens the network if the job has needed none so far, and tells how a process of another job reaches this one. */
int engine_reach_out(char card[BOOT_VALUE_LIMIT]);

/* No message of this process is on its way. Before closing, that can be false only of freed or forgotten requests. */
bool engine_settled(void);

/* Waits until it is settled, once every process is known to be closing. From here on an RTS that no receive matches
 * is given back, so that its sender can settle too. */
void engine_settle(void);

/* Ends the progress thread, takes leave of the peers and writes the statistics. The process may then end. Messages that
 * have come early for a later opening are kept. */
void engine_close(void);
