/* Filling the body of a frame from a buffer. */
#pragma once

#include "datatype/buffer.h"
#include "transport/route.h"

void body_load_long(struct route *route, uint8_t *body, struct buffer data, size_t offset, size_t bytes);

INLINE void body_load(struct route *route, uint8_t *body, struct buffer data, size_t offset, size_t bytes)
{
    if (LIKELY(bytes < PAGE_BYTES))
        buffer_read(data, offset, body, bytes);
    else
        body_load_long(route, body, data, offset, bytes);
}
