/* Ports: where the leaders of two groups first meet. A port is a plain TCP socket of its own, whatever network carries
 * the messages, and its name holds its addresses and the secret that admits a caller. */
#pragma once

#include "datatype/buffer.h"

#include <sys/types.h>

/* With its terminator. It is the least that any ABI allows. */
enum { PORT_NAME_LIMIT = 256 };

int port_open(char name[PORT_NAME_LIMIT]);
int port_close(const char *name);
void ports_close(void);

/* These wait as any MPI call does, and give a connected socket. The first gives up when `child` ends, unless that is 0;
 * the second after `patience`, unless that is 0. */
int port_accept(const char *name, pid_t child, int *socket);
int port_connect(const char *name, int64_t patience, int *socket);

/* Sends and receives exactly those bytes, both at once. */
int socket_swap(int socket, struct buffer out, struct buffer in);
