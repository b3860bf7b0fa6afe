/* The engine's life. It is counted, and knows nothing of MPI_COMM_WORLD. */
#pragma once

#include <stdbool.h>

/* The first open loads the settings, boots, joins the transports and starts the helper. It is collective. */
int engine_open(void);

/* No message of this process is on its way. Before closing, that can be false only of freed or forgotten requests. */
bool engine_settled(void);

/* Waits until it is settled, once every process is known to be closing. From here on an offer that no receive matches
 * is given back, so that its sender can settle too. */
void engine_settle(void);

/* The last close ends the helper, takes in what has arrived and writes the statistics. Every process is settled. */
void engine_close(void);
