/* What starts a rank's MPI program may close PMI_FD, as Python's and Java's ways of running a command do. The program
 * then connects to the abstract socket that REJOIN_VARIABLE names. Its own address tells the rank, so the kernel admits
 * one process for each. mpiexec answers with one byte, or hangs up if the rank has MPI open. PMI-1 follows. */
#pragma once

#include "base/compiler.h"

#include <sys/socket.h>
#include <sys/un.h>

#define REJOIN_VARIABLE "PMI_GODWIT_SERVER"

enum { REJOIN_SERVER = -1, REJOIN_LIFELINE = -2 /* see lifeline.h */ };

/* The address of a rank or of REJOIN_SERVER. Returns its length. */
socklen_t rejoin_address(const char *name, int rank, struct sockaddr_un *address);

bool rejoin_peer_is_own_user(int connection);

/* A socket to mpiexec, or -1. */
int rejoin_connect(int rank);
