/* Blocking sends and receives on a team. Ranks are those of the remote group, and arguments are already checked. */
#pragma once

#include "base/error.h"
#include "p2p/progress/wait.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/send.h"

/* Waits for a request that is not persistent, frees it and returns its error. `status` may be NULL. */
int p2p_complete(struct request *request, struct status *status);

int p2p_send(struct team *team, enum channel channel, struct buffer data, int dest, int tag);

/* `source` and `tag` may be ANY, and `status` NULL. A message longer than the buffer is ERR_TRUNCATE. */
int p2p_recv(struct team *team, enum channel channel, struct buffer data, int source, int tag, struct status *status);
