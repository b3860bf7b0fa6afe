/* Frames in a byte stream. Each begins with a number in groups of seven bits, lowest first, where a set top bit means
 * that more follow: body_bytes * 8 + head_bytes - 1. For a head of eight bytes or more the low three bits are 7, and
 * one more byte gives its length. A length of 0 there ends the stream. So a short frame costs one byte. */
#pragma once

#include "transport/frame.h"

#include <sys/uio.h>

enum { PREFIX_LIMIT = 5, FRAMING_LIMIT = PREFIX_LIMIT + FRAME_HEAD_LIMIT + FRAME_BODY_LIMIT };

/* Returns its length. With no head and no body, it is the end of the stream. */
size_t framing_write_prefix(uint8_t *prefix, size_t head_bytes, size_t body_bytes);

/* All zeros to begin with. Only the pages of `bytes` that are used take memory. */
struct decoder {
    size_t filled;
    /* A body that is being read straight into its place. */
    uint8_t *place;
    size_t place_bytes, placed;
    uint8_t head[FRAME_HEAD_LIMIT];
    bool ended;
    uint8_t bytes[FRAMING_LIMIT];
};

/* Where the next bytes of the stream go. Returns how many of the two parts it has filled in. */
int decoder_room(struct decoder *decoder, struct iovec room[2]);

/* Takes that many bytes that were put there, and delivers the frames that they complete. False if the stream is bad. */
bool decoder_take(struct decoder *decoder, size_t count, int process, const struct frame_sink *sink);
