/* What spawning and opening MPI need of the chapter on ports. */
#pragma once

#include "api/args.h"
#include "comm/join.h"

/* An intracommunicator, and one of its ranks. */
int arg_rooted(const struct comm *comm, int root);

/* comm_join over a socket that the root has got, unless it has an `error`. The socket is closed. */
int port_join(struct comm *comm, int root, int error, int socket, struct comm **result);

/* In a spawned job, the first time: makes comm_parent. It is collective. */
int parent_join(void);
