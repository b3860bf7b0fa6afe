/* What other chapters need of attributes. Each call runs user's callbacks, so it lets go of the engine lock. */
#pragma once

#include "comm/comm.h"
#include "datatype/datatype.h"

struct window;

/* Gives a new object what the copy callbacks grant of the old one's attributes. After a failure it has none. */
int attributes_copy_comm(struct comm *from, struct comm *to);
int attributes_copy_type(struct datatype *from, struct datatype *to);

/* Deletes them all, newest first. Call it while the handle is still valid, and keep the handle if it fails. */
int attributes_delete_comm(struct comm *comm);
int attributes_delete_type(struct datatype *type);
int attributes_delete_window(struct window *window);

/* Deletes those of MPI_COMM_SELF, then those of MPI_COMM_WORLD. It is the first thing that MPI_Finalize does. */
int attributes_at_finalize(void);
