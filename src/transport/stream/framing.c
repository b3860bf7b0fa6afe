#include "transport/stream/framing.h"

#include "base/memory.h"

#include <string.h>

enum { HEAD_BITS = 3, LONG_HEAD = (1 << HEAD_BITS) - 1, GROUP_BITS = 7, MORE = 1 << GROUP_BITS };

size_t framing_write_prefix(uint8_t *prefix, size_t head_bytes, size_t body_bytes)
{
    size_t short_head = head_bytes && head_bytes <= LONG_HEAD ? head_bytes - 1 : LONG_HEAD;
    size_t number = body_bytes << HEAD_BITS | short_head, length = 0;

    for (; number >= MORE; number >>= GROUP_BITS)
        prefix[length++] = (uint8_t)(number | MORE);
    prefix[length++] = (uint8_t)number;
    if (short_head == LONG_HEAD)
        prefix[length++] = (uint8_t)head_bytes;
    return length;
}

struct prefix {
    enum { PREFIX_WHOLE, PREFIX_PARTIAL, PREFIX_BAD } state;
    size_t length, head_bytes, body_bytes;
};

static struct prefix read_prefix(const uint8_t *bytes, size_t count)
{
    size_t number = 0, length = 0;

    do {
        if (length == count || length == PREFIX_LIMIT - 1)
            return (struct prefix){.state = length == PREFIX_LIMIT - 1 ? PREFIX_BAD : PREFIX_PARTIAL};
        number |= (size_t)(bytes[length] & (MORE - 1)) << GROUP_BITS * length;
    } while (bytes[length++] & MORE);

    size_t head_bytes = (number & LONG_HEAD) + 1, body_bytes = number >> HEAD_BITS;

    if (head_bytes > LONG_HEAD) {
        if (length == count)
            return (struct prefix){.state = PREFIX_PARTIAL};
        head_bytes = bytes[length++];
    }
    return (struct prefix){head_bytes > FRAME_HEAD_LIMIT || body_bytes > FRAME_LENT_LIMIT ? PREFIX_BAD : PREFIX_WHOLE,
                           length, head_bytes, body_bytes};
}

static uint8_t *buffer_of(const struct decoder *decoder)
{
    static uint8_t shared[FRAMING_LIMIT];

    return decoder->bytes ? decoder->bytes : shared;
}

int decoder_room(struct decoder *decoder, struct iovec room[2])
{
    if (!decoder->place) {
        room[0] = (struct iovec){buffer_of(decoder) + decoder->filled, FRAMING_LIMIT - decoder->filled};
        return 1;
    }
    /* Another long body is likely to follow, so read no further than its head. */
    room[0] = (struct iovec){decoder->place + decoder->placed, decoder->place_bytes - decoder->placed};
    room[1] = (struct iovec){buffer_of(decoder), PREFIX_LIMIT + FRAME_HEAD_LIMIT};
    return 2;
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
        decoder->place = NULL;
    }

    const uint8_t *next = buffer_of(decoder), *end = next + decoder->filled + count;

    while (next != end) {
        struct prefix prefix = read_prefix(next, (size_t)(end - next));
        const uint8_t *head = next + prefix.length;
        void *place = NULL;

        if (prefix.state == PREFIX_BAD)
            return false;
        if (prefix.state == PREFIX_PARTIAL || prefix.head_bytes > (size_t)(end - head))
            break;

        const uint8_t *body = head + prefix.head_bytes;
        size_t arrived = (size_t)(end - body);

        decoder->ended &= !prefix.head_bytes;
        if (!prefix.head_bytes) {
            mark_take(decoder, prefix.body_bytes);
            next = head;
        } else if (!sink->admit(process, head, prefix.head_bytes, prefix.body_bytes, &place) ||
                   (!place && prefix.body_bytes > FRAME_BODY_LIMIT)) {
            return false;
        } else if (arrived >= prefix.body_bytes) {
            sink->deliver(process, head, body_of(body, prefix.body_bytes));
            next = body + prefix.body_bytes;
        } else if (place) {
            memcpy(decoder->head, head, prefix.head_bytes);
            decoder->place = memcpy(place, body, arrived);
            decoder->place_bytes = prefix.body_bytes;
            decoder->placed = arrived;
            next = end;
        } else {
            break;
        }
    }
    decoder->filled = (size_t)(end - next);
    if (UNLIKELY(decoder->filled && !decoder->bytes))
        decoder->bytes = memory_resize(NULL, 1, FRAMING_LIMIT);
    if (decoder->filled && next != decoder->bytes)
        memmove(decoder->bytes, next, decoder->filled);
    return true;
}
