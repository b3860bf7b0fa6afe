#include "p2p/wire/body.h"

static void load_for_remote_core(uint8_t *body, struct buffer data, size_t offset, size_t bytes)
{
    uint8_t packed[PAGE_BYTES];

    if (buffer_is_direct(data)) {
        copy_nontemporal(body, buffer_start(data) + offset, bytes, bytes_under_way(buffer_bytes(data)));
    } else {
        for (size_t at = 0; at < bytes; at += sizeof packed) {
            buffer_pack(data, offset + at, packed, MIN(bytes - at, sizeof packed));
            copy_nontemporal(body + at, packed, MIN(bytes - at, sizeof packed), sizeof packed);
        }
    }
    copy_nontemporal_end();
}

static void body_load_cached(uint8_t *body, struct buffer data, size_t offset, size_t bytes)
{
    if (buffer_is_direct(data))
        copy_piece(body, buffer_start(data) + offset, bytes, bytes_under_way(buffer_bytes(data)));
    else
        buffer_pack(data, offset, body, bytes);
}

OUT_OF_LINE void body_load_long(struct route *route, uint8_t *body, struct buffer data, size_t offset, size_t bytes)
{
    (route_prefers_nontemporal(route, bytes) ? load_for_remote_core : body_load_cached)(body, data, offset, bytes);
}
