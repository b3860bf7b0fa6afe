/* Pipelined eager: a message of middling length goes ahead of its receive, since the round trip of a rendezvous would
 * add much to its time. It goes straight into a receive that is posted when its header arrives, and otherwise lands as
 * an unexpected one. It is one frame on a route that sends in place; on others PIECE frames follow the first. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/wire/link.h"

/* The send stays in its link's backlog until all has left. */
send_step pipelined_send;

/* A send of that length is not too long for it. */
bool pipelined_suits(const struct request *send, size_t bytes);

/* A receiver that posts a long receive and then computes is likely to do so again. That invites the next messages with
 * the same envelope to go ahead. */
void pipelined_note_cts(const struct request *send, bool receiver_is_away);

/* When only the header has arrived: the place for the body. */
void *pipelined_place(struct link *link, const struct control *header);

/* PIPELINED and PIECE. */
void pipelined_take_frame(struct link *link, const struct control *header, struct body body);
