/* Fetching the data that an RTS withholds, ahead of its receive. That completes the send. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/match/rts.h"

/* False if there is no memory for it. */
bool fetch_begin(struct unexpected_rts *rts);

/* Gives a receive the data, now or when it has arrived, and frees the message. */
void fetch_deliver(struct unexpected_rts *rts, struct request *receive);
