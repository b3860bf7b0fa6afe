/* Transfers: the life of an offer, at both ends. wire.h draws the exchange.
 *
 * Two cores copy fastest together, through the ring. But if one side is outside MPI, the other does better to make
 * a single copy by itself than to have the peer interrupted. So a transfer whose peer is away stays undecided for a
 * moment: it goes through the ring if the peer turns up, and by single copy if not. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/wire/link.h"

struct control transfer_offer(const struct request *send);

/* Begins a receive whose status is set, and which has matched an offer that held no data. */
void transfer_begin(struct request *receive, struct link *link, const struct control *offer);

/* ACCEPT, DATA, TAKEN, WRITTEN and CANCELLED. */
void transfer_take_frame(const struct control *head, const void *body, size_t bytes);

void transfer_finish(struct request *request);
void transfer_cancel(struct request *send);

/* False if none was decided. */
bool transfers_decide(void);
bool transfers_undecided(void);

/* A cancel must be answered even by a peer that has no work of its own. */
void transfers_press_cancels(void);
