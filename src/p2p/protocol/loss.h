/* Lost peers. By default the job ends. Under GODWIT_LINK_FAILURE=return, requests that need the peer finish with
 * ERR_PROC_ABORTED, and so do receives that any of several could have served. */
#pragma once

#include "p2p/core/request.h"

/* The one function that hears of a failed route: the `lose` of the frame_sink. */
void loss_hear(int process, const char *explanation, bool holds_buffers);

/* Fails those requests, old and new. Only a thread that is held up calls it, so no fast path knows of losses. */
void loss_review(void);

/* ERR_PROC_ABORTED if such a message could have come from a lost peer. */
int loss_check(const struct team *team, struct envelope wanted);
