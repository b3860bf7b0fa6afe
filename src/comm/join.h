/* Joining two groups into an intercommunicator, within a job or between jobs; and parting again. */
#pragma once

#include "comm/comm.h"

/* How a group's leader reaches the other group's. */
struct bridge {
    int error; /* what has gone wrong at the leader, so that its group can fail with it */
    struct comm *comm;
    int peer, tag;
    int socket; /* in place of those, if `comm` is NULL */
};

/* Makes an intercommunicator from `parent` and another group that does the same. Only the leader reads `bridge`. */
int comm_join(struct comm *parent, int leader, const struct bridge *bridge, struct comm **result);

/* Waits for the communicator's messages and members, and frees it. This process is then independent of each job that
 * it shares no other communicator with: either may fail, and the other goes on. */
int comm_disconnect(struct comm *comm);
