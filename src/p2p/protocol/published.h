/* Published: a collective copies its data once into an area that the node's ranks can read, and sends each reader a
 * frame that says where. The reader copies or combines straight from there when its receive matches, however late, and
 * then clears a flag of its own. Nobody waits for an area: where there is none, the data goes as usual. */
#pragma once

#include "p2p/protocol/send.h"

struct publication {
    const uint8_t *area;
    size_t bytes;
    int readers_left;
};

/* No readers are left if there was no room. Each must then be sent to. The data is written to suit `reader`. */
struct publication publication_make(struct link *reader, struct buffer data, int readers);

/* As send_new, for the next reader. */
struct request *published_send_new(struct team *team, struct address to, struct publication *publication);
send_step published_send;

/* Takes the message that the header stands for, and finishes the receive. */
void published_receive(struct request *receive, struct link *link, const struct control *header);
