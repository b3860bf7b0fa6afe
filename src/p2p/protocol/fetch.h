/* Fetching the data that an offer withholds, ahead of its receive. That completes the send. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/match/offers.h"

/* False if there is no memory for it. */
bool fetch_begin(struct offer *offer);

/* Gives a receive the data, now or when it has arrived, and frees the message. */
void fetch_deliver(struct offer *offer, struct request *receive);
