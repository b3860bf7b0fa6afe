#include "datatype/strides.h"

#include "datatype/buffer.h"

#include <string.h>

struct description {
    struct stride *next, *end;
};

/* These two return how many bytes they had room to describe. */
static size_t describe_piece(struct description *out, const struct piece *piece, int64_t base, size_t offset,
                             size_t bytes);

static size_t describe_layout(struct description *out, const struct layout *layout, int64_t base, size_t offset,
                              size_t bytes)
{
    size_t done = 0;

    for (int64_t index = layout_find(layout, offset); done < bytes && out->next != out->end; index++) {
        size_t skip = offset + done - layout->starts[index];
        size_t length = MIN(bytes - done, layout->starts[index + 1] - layout->starts[index] - skip);

        if (layout->offsets)
            *out->next++ = (struct stride){base + layout->offsets[index] + (int64_t)skip, 0, length, 1};
        else
            length = describe_piece(out, &layout->pieces[index], base, skip, length);
        done += length;
    }
    return done;
}

static size_t describe_piece(struct description *out, const struct piece *piece, int64_t base, size_t offset,
                             size_t bytes)
{
    size_t each = piece->bytes, done = 0;

    while (done < bytes && out->next != out->end) {
        size_t skip = (offset + done) % each, length = MIN(bytes - done, each - skip);
        int64_t start = base + piece->offset + (int64_t)((offset + done) / each) * piece->stride;

        if (piece->inner) {
            done += describe_layout(out, piece->inner, start, skip, length);
        } else {
            size_t count = length == each ? (bytes - done) / each : 1;

            *out->next++ = (struct stride){start + (int64_t)skip, piece->stride, length, count};
            done += count * length;
        }
    }
    return done;
}

size_t strides_describe(const struct datatype *type, size_t offset, size_t *bytes, struct stride *strides, size_t room)
{
    struct description out = {strides, strides + room};

    *bytes = describe_piece(&out, &type->array, 0, offset, *bytes);
    return (size_t)(out.next - strides);
}

/* Lends each stride to the packing loops, which know how to move runs of each length. */
static void spread_move(struct spread spread, char *packed, bool gathering)
{
    struct datatype type = {0};

    if (!spread.count)
        memcpy(gathering ? packed : spread.base, gathering ? spread.base : packed, spread.bytes);
    for (const struct stride *stride = spread.strides; spread.count--; stride++) {
        struct buffer runs = {spread.base, stride->count, &type};
        size_t bytes = MIN((size_t)stride->bytes * stride->count, spread.bytes);

        type.array = (struct piece){.offset = stride->offset, .stride = stride->spacing, .bytes = stride->bytes};
        if (gathering)
            buffer_pack(runs, 0, packed, bytes);
        else
            buffer_unpack(runs, 0, packed, bytes);
        packed += bytes;
        spread.bytes -= bytes;
    }
}

void spread_gather(struct spread from, void *packed)
{
    spread_move(from, packed, true);
}

void spread_scatter(struct spread to, const void *packed)
{
    spread_move(to, (char *)packed, false);
}
