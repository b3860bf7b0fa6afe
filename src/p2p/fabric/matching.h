/* Fabric matching: a user's messages go whole to the provider, same-node and self included, and it matches them.
 *
 * From its lowest bit, a tag holds a clear bit, the user's tag, and a short form of the context. The source is the
 * provider's address. Four more bytes go along: the sender's rank, for a wildcard's status, and a ticket that is not 0
 * for a synchronous send. The receiver gives a ticket back in a MATCHED frame.
 *
 * For a message that is too long for the provider, an empty one is matched. Four further bytes give it a number, which
 * is the tag under which the library carries the data beside the fabric. */
#pragma once

#include "p2p/protocol/matcher.h"

/* After the transports are open: becomes the matcher, if the settings ask for that. */
int fabric_match_open(void);

/* As unexpected_refuse_rts: messages that no receive matches are dropped, and senders wait for no ticket. */
void fabric_match_drain(bool on);
