/* Rendezvous, at both ends: the data moves once a receive has matched its RTS. wire/header.h draws the exchange.
 *
 * Two cores copy fastest together, by frames. But if one side is outside MPI, the other does better to make a single
 * copy by itself than to have the peer interrupted. So where the route allows that, a rendezvous whose peer is away
 * stays undecided for a moment: it goes by frames if the peer turns up, and by single copy if not. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/wire/link.h"

send_step rendezvous_send;

/* Begins a receive whose status is set, and which has matched an RTS that held no data. */
void rendezvous_receive(struct request *receive, struct link *link, const struct control *rts);

/* CTS, DATA, FIN, WRITE_FIN and CANCELLED. */
void rendezvous_take_frame(const struct control *header, struct body body);

void rendezvous_finish(struct request *request);
void rendezvous_finish_both(struct request *request);
void rendezvous_copy_by_frames(struct request *request);
void rendezvous_cancel(struct request *send);

/* False if none was decided. */
bool rendezvous_decide(void);
bool rendezvous_undecided(void);

/* A cancel must be answered even by a peer that has no work of its own. */
void rendezvous_press_cancels(void);
