/* A lifeline is a socket on which nothing is sent. A rank inherits one end, and only its keeper holds the other. The
 * MPI process has the kernel send it SIGKILL when that closes. So it cannot outlive the job, whatever scripts stand
 * between it and the keeper, and whatever it is doing.
 *
 * A process whose script has closed the socket connects to one that the keeper listens on. The keeper accepts nothing:
 * a connection that waits is hung up as well. So this serves as many programs as net.core.somaxconn says.
 *
 * The mpiexec of a spawned job watches a lifeline too. A pipe would not do: before Linux 5.6, closing any copy of its
 * reading end signals the other readers. */
#pragma once

#include "base/compiler.h"

/* It holds "DESCRIPTOR INODE". The inode proves that the descriptor has not become another's. */
#define LIFELINE_VARIABLE "PMI_GODWIT_LIFELINE"
enum { LIFELINE_TEXT_BYTES = 64 };

/* Writes the variable's NAME=VALUE for a process that will have `end` as the descriptor `number`. */
void lifeline_describe(int end, int number, char text[LIFELINE_TEXT_BYTES]);

/* In the keeper. `name` is that of rejoin.h. */
void lifeline_listen(const char *name);

/* That of this process's job, or -1. */
int lifeline_find(void);

/* Makes this process the one that it kills. */
void lifeline_take(void);
