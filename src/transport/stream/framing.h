/* Frames in a byte stream. Each begins with a number in groups of seven bits, lowest first, where a set top bit means
 * that more follow: body_bytes * 8 + header_bytes - 1. For a header of eight bytes or more the low three bits are 7,
 * and one more byte gives its length. So a short frame costs one byte. A length of 0 there makes it no frame but a
 * mark, whose value stands in place of body_bytes. */
#pragma once

#include "transport/frame.h"

#include <sys/uio.h>

enum {
    PREFIX_LIMIT = 5,
    HEAD_LIMIT = PREFIX_LIMIT + FRAME_HEADER_LIMIT,
    FRAMING_LIMIT = HEAD_LIMIT + FRAME_BODY_LIMIT
};

/* A mark is one of these, plus MARK_KINDS times a serial number. */
enum mark {
    MARK_LEAVE, /* the sender may vanish from here on, until it next sends a frame or MARK_BACK */
    MARK_HEARD, /* all has arrived up to the leave with that number */
    MARK_BACK,
    MARK_KINDS
};

/* Returns its length. */
size_t framing_write_prefix(uint8_t *prefix, size_t header_bytes, size_t body_bytes);

/* Decoders read into one shared buffer, and each keeps only the frame that a read ends in. All zeros to begin with. */
struct decoder {
    /* A body that is being read straight into its place. Where the sink has none, that is `spare`, from the pool. */
    uint8_t *place, *spare;
    size_t place_bytes, placed;
    /* That body's header; or else the first `filled` bytes of a frame whose header is not yet whole. */
    uint8_t head[HEAD_LIMIT];
    uint8_t filled;
    bool ended, unanswered; /* the peer has taken leave; and it has yet to be told that it was heard */
    uint8_t leave;          /* the number of that leave */
    uint8_t heard;          /* one more than that of the latest of our own that it has heard */
};

/* Where the next bytes of the stream go. Returns how many of the two parts it has filled in. */
int decoder_room(struct decoder *decoder, struct iovec room[2]);

/* Takes that many bytes that were put there, and delivers the frames that they complete. False if the stream is bad. */
bool decoder_take(struct decoder *decoder, size_t count, int process, const struct frame_sink *sink);
