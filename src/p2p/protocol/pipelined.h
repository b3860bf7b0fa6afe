/* Pushing: a message of middling length goes ahead of its receive, since an offer's round trip would add much to its
 * time. It goes straight into a receive that is posted when its head arrives, and otherwise lands as an unexpected one.
 * Over TCP it is one frame, sent from where it lies. On a node PIECE frames follow the first. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/wire/link.h"

/* From the least, a piece also costs less than an eager frame: it need not be copied, or may bypass the caches. */
enum { PUSH_LEAST = (8 << 10) + 1, PUSH_LIMIT = 256 << 10 };

bool push_suits(const struct request *send);

/* The same, leaving aside the receiver's budget. */
bool push_is_possible(const struct request *send);

/* For a send at the head of its link's backlog. False if it must stay there, which it does until all has left. */
bool push_send(struct request *send);

/* On a network, when the head has arrived: the place for the body. */
void *push_place(struct link *link, const struct control *head);

/* PUSHED and PIECE. */
void push_take_frame(struct link *link, const struct control *head, const void *body, size_t bytes);
