/* Streams: the data of an accepted offer, cut into frames. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/wire/link.h"

/* Writes pieces of the link's streams, oldest first, and finishes those that have left. False if some remain. */
bool streams_flush(struct link *link);

/* Writes the next piece of a send under that head. False if there is no room. */
bool stream_put_piece(struct request *send, const struct control *head);
