/* A frame is a short head and a body. Transports know the meaning of neither. */
#pragma once

#include "base/compiler.h"

/* Changes with anything that two processes must agree on: rings, framing, handshake or heads. */
enum { WIRE_VERSION = 3 };

/* Only a lent body may be longer than FRAME_BODY_LIMIT, and its receiver must have a place for it. */
enum { FRAME_HEAD_LIMIT = 48, FRAME_BODY_LIMIT = 60 << 10, FRAME_LENT_LIMIT = 4 << 20 };

/* Room to write a frame in. */
struct frame {
    uint8_t *head, *body; /* no head if there was no room */
};

/* Takes a frame, whose bytes last until it returns. It may send, but not poll. It returns false to say that
 * more frames are better left where they are for now. */
typedef bool frame_handler(int process, const uint8_t *head, const void *body, size_t body_bytes);

/* The body that is being delivered, if its lines are to be taken (base/copy.h). The transport does that afterwards,
 * unless the handler does it faster, while reading, and clears this. */
extern void *body_to_take;

/* Where frames from a network go. */
struct frame_sink {
    /* Sees a head before its body has arrived, perhaps more than once. False if the frame makes no sense. It may set
     * `*place` to where the body belongs, which the transport may then read straight into. That call is the last. */
    bool (*admit)(int process, const uint8_t *head, size_t head_bytes, size_t body_bytes, void **place);
    frame_handler *deliver;
};
