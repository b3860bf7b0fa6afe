/* Asks the ranks what they wait for, to report that or to find a deadlock, and takes their statistics. */
#pragma once

#include "cmd/mpiexec/connection.h"

void inquiry_open(void);

/* Takes over the socket on which a rank of this host can be asked. */
void inquiry_add(int rank, int socket);

/* Handles all that such a rank has sent so far. */
void inquiry_collect(int rank);

/* Takes MESSAGE_ASK and MESSAGE_TOLD from other hosts. */
void inquiry_handle(const struct message *message);

/* In mpiexec: has the hang report printed as soon as the answers are in. Until then it is owed. */
void inquiry_request_report(void);
bool inquiry_owes_report(void);

/* Does what is due. True, after printing the report, if --abort-on-deadlock has found a deadlock. */
bool inquiry_advance(void);

/* Tells the loop what it waits for. */
void inquiry_watch(void);
