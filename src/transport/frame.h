/* A frame is a short header and a body. Transports know the meaning of neither. */
#pragma once

#include "base/compiler.h"

/* Changes with anything that two processes must agree on: rings, framing, handshake or headers. */
enum { WIRE_VERSION = 4 };

/* Only a lent body may be longer than FRAME_BODY_LIMIT, and its receiver must have a place for it. */
enum { FRAME_HEADER_LIMIT = 48, FRAME_BODY_LIMIT = 60 << 10, FRAME_LENT_LIMIT = 4 << 20 };

/* Room to write a frame in. */
struct frame {
    uint8_t *header, *body; /* no header if there was no room */
};

/* The body of a frame that has arrived. It is small enough to be passed in registers. */
struct body {
    const void *data;
    size_t bytes;
};

static inline struct body body_of(const void *data, size_t bytes)
{
    return (struct body){data, bytes};
}

/* The first `bytes` of it, or all if it is shorter. */
static inline struct body body_cut(struct body body, size_t bytes)
{
    body.bytes = MIN(body.bytes, bytes);
    return body;
}

/* Takes a frame, whose bytes last until it returns. It may send, but not poll. It returns false to say that
 * more frames are better left where they are for now. */
typedef bool frame_handler(int process, const uint8_t *header, struct body body);

/* Where the frames of a byte stream go. */
struct frame_sink {
    /* Sees a header once, before its body has arrived. False if the frame makes no sense. It may set `*place` to where
     * the body belongs, which the transport may then read straight into. */
    bool (*admit)(int process, const uint8_t *header, size_t header_bytes, size_t body_bytes, void **place);
    frame_handler *deliver;
    /* The route has failed for good, and drops what it is given. It may be called while a frame is being written.
     * With `holds_buffers`, the network may yet touch a body that was lent or placed. */
    void (*lose)(int process, const char *explanation, bool holds_buffers);
};
