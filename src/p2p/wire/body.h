/* Moving a message's bytes between a buffer and a frame. */
#pragma once

#include "base/copy.h"
#include "datatype/buffer.h"
#include "transport/frame.h"

#include <string.h>

/* A call of memcpy would cost a short message more than the copy. */
INLINE void payload_copy(void *to, const void *from, size_t bytes)
{
    char *out = to;
    const char *in = from;

    if (bytes > 16) {
        memcpy(out, in, bytes);
    } else if (LIKELY(bytes >= 8)) {
        memcpy(out, in, 8);
        memcpy(out + bytes - 8, in + bytes - 8, 8);
    } else if (bytes >= 4) {
        memcpy(out, in, 4);
        memcpy(out + bytes - 4, in + bytes - 4, 4);
    } else if (bytes) {
        out[0] = in[0];
        out[bytes / 2] = in[bytes / 2];
        out[bytes - 1] = in[bytes - 1];
    }
}

/* The same from a body that may be in a ring. */
INLINE void payload_receive(void *to, const void *body, size_t bytes)
{
    if (UNLIKELY(bytes > CACHE_LINE && body == body_to_take)) {
        copy_taking_lines(to, body_to_take, bytes);
        body_to_take = NULL;
    } else {
        payload_copy(to, body, bytes);
    }
}

INLINE void payload_load(struct buffer data, size_t offset, void *body, size_t bytes)
{
    if (LIKELY(data.type->dense))
        payload_copy(body, address_add(buffer_start(data), (int64_t)offset), bytes);
    else if (bytes)
        buffer_pack(data, offset, body, bytes);
}

INLINE void payload_store(struct buffer data, size_t offset, const void *body, size_t bytes)
{
    if (LIKELY(data.type->dense))
        payload_receive(address_add(buffer_start(data), (int64_t)offset), body, bytes);
    else if (bytes)
        buffer_unpack(data, offset, body, bytes);
}
