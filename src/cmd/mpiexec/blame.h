/* Which failure is the cause. A rank that loses a peer cannot tell a dead peer from a cut link, so it asks for a turn
 * before it says anything. The peer's host looks: if the peer is dying, that death ends the job and is the only
 * message. Otherwise mpiexec gives the turn to the first rank that has asked. */
#pragma once

#include "cmd/mpiexec/connection.h"

/* Takes MESSAGE_BLAME, MESSAGE_CLEARED and MESSAGE_TURN. */
void blame_handle(const struct message *message);

void blame_advance(void);
