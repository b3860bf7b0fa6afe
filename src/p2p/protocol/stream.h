/* Streams: the data of a long message, cut into frames. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/wire/link.h"

/* For a rendezvous that was accepted. */
send_step stream_send;

/* Writes the next piece of a send under that header. False if there is no room. */
bool stream_put_piece(struct request *send, const struct control *header);

/* The FIN covers the bytes that are sent in place. The sender copies the tail meanwhile, which costs it no time,
 * since it would only wait. */
static inline size_t bytes_under_fin(const struct request *request)
{
    return request->length - MIN(request->length / 3, request->link->route.can.copied_tail_limit);
}
