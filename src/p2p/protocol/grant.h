/* How long a message may be pushed. A sender is throttled only once a message has landed, so its receiver must be able
 * to bear one from every process at once: four budgets in all. Three are shared out evenly, which in a large job leaves
 * each process nothing. The receiver grants the fourth to the peers that keep sending to it.
 *
 *   sender                      receiver
 *   RTS, withheld  ---------->  the second such from a peer that is active
 *        <-------------------   GRANT       push messages of up to so many bytes
 *        <-------------------   GRANT of 0  the peer has gone idle, and another needs its part
 *   GRANT_RETURN  ----------->  only now is that part free
 *
 * A peer is active if less than a budget of such messages has come since its last. So an incast or an all-to-all among
 * very many gets no grants, and costs no frames. */
#pragma once

#include "p2p/wire/link.h"

/* The receiver at that link can bear such a message. */
bool grant_covers(const struct link *link, size_t bytes);

/* For each message from that link that was pushed, and each that was withheld. */
void grant_note_pushed(struct link *link, size_t bytes);
void grant_note_withheld(struct link *link, size_t bytes);

/* GRANT and GRANT_RETURN. */
void grant_take_frame(struct link *link, const struct control *header);
