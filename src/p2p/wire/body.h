/* Filling the body of a frame from a buffer. */
#pragma once

#include "datatype/buffer.h"
#include "p2p/core/work.h"
#include "transport/route.h"

/* Roughly how much this process is moving, by which a copy guesses whether its data is cached. */
static inline size_t bytes_under_way(size_t message_bytes)
{
    return message_bytes * MAX(progress.transfers, 1);
}

void body_load_long(struct route *route, uint8_t *body, struct buffer data, size_t offset, size_t bytes);

INLINE void body_load(struct route *route, uint8_t *body, struct buffer data, size_t offset, size_t bytes)
{
    if (LIKELY(bytes < PAGE_BYTES))
        buffer_read(data, offset, body, bytes);
    else
        body_load_long(route, body, data, offset, bytes);
}
