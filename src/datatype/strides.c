#include "datatype/strides.h"

#include "datatype/buffer.h"

#include <string.h>

struct description {
    struct stride *next, *end;
};

static bool describe(void *list, struct strip strip)
{
    struct description *out = list;

    if (out->next == out->end)
        return false;
    *out->next++ = (struct stride){strip.offset, strip.stride, strip.bytes, strip.count};
    return true;
}

size_t strides_describe(const struct datatype *type, size_t offset, size_t *bytes, struct stride *strides, size_t room)
{
    struct description out = {strides, strides + room};

    *bytes = piece_walk(&type->array, 0, offset, *bytes, describe, &out);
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
