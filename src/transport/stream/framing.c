#include "transport/stream/framing.h"

#include "transport/stream/spares.h"

#include <string.h>

enum { HEADER_BITS = 3, LONG_HEADER = (1 << HEADER_BITS) - 1, GROUP_BITS = 7, MORE = 1 << GROUP_BITS };

/* Reads go behind the first HEAD_LIMIT bytes, which leaves room in front for what a decoder has kept. */
static SET_APART uint8_t shared[HEAD_LIMIT + FRAMING_LIMIT];

size_t framing_write_prefix(uint8_t *prefix, size_t header_bytes, size_t body_bytes)
{
    size_t short_header = header_bytes && header_bytes <= LONG_HEADER ? header_bytes - 1 : LONG_HEADER;
    size_t number = body_bytes << HEADER_BITS | short_header, length = 0;

    for (; number >= MORE; number >>= GROUP_BITS)
        prefix[length++] = (uint8_t)(number | MORE);
    prefix[length++] = (uint8_t)number;
    if (short_header == LONG_HEADER)
        prefix[length++] = (uint8_t)header_bytes;
    return length;
}

struct prefix {
    enum { PREFIX_WHOLE, PREFIX_PARTIAL, PREFIX_BAD } state;
    size_t length, header_bytes, body_bytes;
};

static struct prefix read_prefix(const uint8_t *bytes, size_t count)
{
    size_t number = 0, length = 0;

    do {
        if (length == count || length == PREFIX_LIMIT - 1)
            return (struct prefix){.state = length == PREFIX_LIMIT - 1 ? PREFIX_BAD : PREFIX_PARTIAL};
        number |= (size_t)(bytes[length] & (MORE - 1)) << GROUP_BITS * length;
    } while (bytes[length++] & MORE);

    size_t header_bytes = (number & LONG_HEADER) + 1, body_bytes = number >> HEADER_BITS;

    if (header_bytes > LONG_HEADER) {
        if (length == count)
            return (struct prefix){.state = PREFIX_PARTIAL};
        header_bytes = bytes[length++];
    }
    return (struct prefix){header_bytes > FRAME_HEADER_LIMIT || body_bytes > FRAME_LENT_LIMIT ? PREFIX_BAD
                                                                                              : PREFIX_WHOLE,
                           length, header_bytes, body_bytes};
}

int decoder_room(struct decoder *decoder, struct iovec room[2])
{
    int parts = 0;

    if (decoder->place)
        room[parts++] = (struct iovec){decoder->place + decoder->placed, decoder->place_bytes - decoder->placed};
    /* After a body that the sink has placed another is likely, so read no further than its header. */
    room[parts++] = (struct iovec){shared + HEAD_LIMIT, decoder->place && !decoder->spare ? HEAD_LIMIT : FRAMING_LIMIT};
    return parts;
}

static void mark_take(struct decoder *decoder, size_t mark)
{
    uint8_t serial = (uint8_t)(mark / MARK_KINDS);

    if (mark % MARK_KINDS == MARK_HEARD) {
        decoder->heard = serial + 1;
        return;
    }
    decoder->ended = decoder->unanswered = mark % MARK_KINDS == MARK_LEAVE;
    decoder->leave = serial;
}

bool decoder_take(struct decoder *decoder, size_t count, int process, const struct frame_sink *sink)
{
    if (decoder->place) {
        size_t placed = MIN(count, decoder->place_bytes - decoder->placed);

        count -= placed;
        decoder->placed += placed;
        if (decoder->placed < decoder->place_bytes)
            return true;
        sink->deliver(process, decoder->head, body_of(decoder->place, decoder->place_bytes));
        if (decoder->spare)
            spare_give_back(decoder->spare, decoder->place_bytes);
        decoder->place = decoder->spare = NULL;
    }

    const uint8_t *next = shared + HEAD_LIMIT, *end = next + count;

    if (decoder->filled)
        next = memcpy(shared + HEAD_LIMIT - decoder->filled, decoder->head, decoder->filled);

    while (next != end) {
        struct prefix prefix = read_prefix(next, (size_t)(end - next));
        const uint8_t *header = next + prefix.length;
        void *place = NULL;

        if (prefix.state == PREFIX_BAD)
            return false;
        if (prefix.state == PREFIX_PARTIAL || prefix.header_bytes > (size_t)(end - header))
            break;

        const uint8_t *body = header + prefix.header_bytes;
        size_t arrived = (size_t)(end - body);

        decoder->ended &= !prefix.header_bytes;
        if (!prefix.header_bytes) {
            mark_take(decoder, prefix.body_bytes);
            next = header;
        } else if (!sink->admit(process, header, prefix.header_bytes, prefix.body_bytes, &place) ||
                   (!place && prefix.body_bytes > FRAME_BODY_LIMIT)) {
            return false;
        } else if (arrived >= prefix.body_bytes) {
            sink->deliver(process, header, body_of(body, prefix.body_bytes));
            next = body + prefix.body_bytes;
        } else {
            if (!place)
                place = decoder->spare = spare_take(prefix.body_bytes);
            memcpy(decoder->head, header, prefix.header_bytes);
            decoder->place = memcpy(place, body, arrived);
            decoder->place_bytes = prefix.body_bytes;
            decoder->placed = arrived;
            next = end;
        }
    }
    decoder->filled = (uint8_t)(end - next);
    if (decoder->filled)
        memcpy(decoder->head, next, decoder->filled);
    return true;
}
