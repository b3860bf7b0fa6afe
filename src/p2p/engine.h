/* The engine's life. It is counted, and knows nothing of MPI_COMM_WORLD. */
#pragma once

/* The first open loads the settings, boots, joins the transports and starts the helper. It is collective. */
int engine_open(void);

/* The last close waits until all that this process has sent is out of its hands, then ends the helper.
 * The caller first makes sure, by a barrier, that no peer will ask anything more of this process. */
void engine_close(void);
