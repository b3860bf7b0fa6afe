/* Fabric matching: a user's messages go whole to the provider, same-node and self included, and it matches them. Those
 * of collectives and of Godwit's own protocols have contexts of their own, so they stay with the library.
 *
 * From its lowest bit, a tag holds a clear bit, the user's tag, and a short form of the context. The source is the
 * provider's address. Four more bytes go along: the sender's rank, for a wildcard's status, and a ticket that is not 0
 * for a synchronous send. The receiver gives a ticket back in a MATCHED frame.
 *
 * For a message that is too long for the provider, an empty one is matched. Four further bytes give it a number, which
 * is the tag under which the library carries the data beside the fabric. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/wire/link.h"

struct message;

extern struct fabric_matching {
    bool on, draining;
    int largest_tag;
    size_t receives; /* posted */
} fabric_matching;

INLINE bool fabric_matches(struct envelope envelope)
{
    return UNLIKELY(fabric_matching.on) && envelope.context % CHANNELS == CHANNEL_USER;
}

/* After the transports are open. */
int fabric_match_open(void);

/* For a send at the head of its link's backlog. False if it must stay there. */
bool fabric_match_send(struct request *send);

void fabric_match_receive(struct request *receive);
void fabric_match_cancel(struct request *receive);

/* The oldest message that a receive would match, or NULL. One that is not taken lasts until the next call. */
struct message *fabric_match_probe(const struct team *team, struct envelope wanted, bool take);

/* Receives a message that a probe has taken. */
void fabric_match_collect(struct request *receive, struct message *message);

void fabric_match_take_ticket(struct link *link, const struct control *head);

/* As unexpected_refuse_offers: messages that no receive matches are dropped, and senders wait for no ticket. */
void fabric_match_drain(bool on);
