/* Storing the body of a frame. */
#pragma once

#include "datatype/buffer.h"
#include "transport/frame.h"

/* The first `bytes` of it, or all if it is shorter. */
static inline struct body body_cut(struct body body, size_t bytes)
{
    body.bytes = (uint32_t)MIN(body.bytes, bytes);
    return body;
}

/* To memory that the CPU can write: Godwit's own, or a direct buffer's. */
INLINE void body_copy(void *to, struct body body)
{
    if (UNLIKELY(body.flags & BODY_TAKE_LINES))
        copy_taking_lines(to, (void *)body.data, body.bytes);
    else
        copy_short(to, body.data, body.bytes);
}

INLINE void body_store(struct buffer to, size_t offset, struct body body)
{
    if (LIKELY(buffer_is_direct(to))) {
        body_copy(address_add(buffer_start(to), (int64_t)offset), body);
        return;
    }
    buffer_write(to, offset, body.data, body.bytes);
    if (body.flags & BODY_TAKE_LINES)
        take_lines((void *)body.data, body.bytes);
}
