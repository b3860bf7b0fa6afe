/* The engine's life. It is counted, and knows nothing of MPI_COMM_WORLD. */
#pragma once

/* The first open loads the settings, boots, joins the transports and starts the helper. It is collective. */
int engine_open(void);

/* The last close ends the helper, takes in what has arrived and writes the statistics.
 * The caller first makes sure, by a barrier, that no peer will ask anything more of this process. */
void engine_close(void);
