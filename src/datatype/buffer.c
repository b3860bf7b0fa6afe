/* Packing. A move enters the layout at its byte offset, by a division in a piece and a binary search in a list, and
 * hands whole stretches of equal runs to loops that know the length of a run at compile time. Those loops touch only
 * the runs: another thread may own the gaps. */
#include "datatype/buffer.h"

#include <string.h>

enum direction { PACK, UNPACK };

enum {
    SHORT_RUN = 64,    /* memcpy is faster for longer ones */
    SMALL_STRUCT = 16, /* runs */
    TILE = 32,         /* structs: their cache lines stay near while each field is moved in turn */
    BOUNCE_BYTES = 8192,
};

/* clang-format off */
/* Runs MOVE(length, unit) with the largest constant `unit` that fits in `bytes`, and a constant length if they are
 * equal. Unit 0 stands for a long run. */
#define WITH_UNIT(bytes, MOVE) \
    switch (bytes) { \
    case 1: MOVE(1, 1); break; \
    case 2 ... 3: MOVE(bytes, 2); break; \
    case 4: MOVE(4, 4); break; \
    case 5 ... 7: MOVE(bytes, 4); break; \
    case 8: MOVE(8, 8); break; \
    case 9 ... 15: MOVE(bytes, 8); break; \
    case 16: MOVE(16, 16); break; \
    case 17 ... 32: MOVE(bytes, 16); break; \
    case 33 ... SHORT_RUN: MOVE(bytes, 32); break; \
    default: MOVE(bytes, 0); \
    }
/* clang-format on */

/* One move of `unit` bytes covers the start of the run, and another, which may overlap it, the tail. */
INLINE void copy_run(char *to, const char *from, size_t bytes, size_t unit)
{
    memcpy(to, from, unit ? unit : bytes);
    if (unit && !(__builtin_constant_p(bytes) && bytes == unit))
        memcpy(to + bytes - unit, from + bytes - unit, unit);
}

INLINE void copy_spaced(char *to, int64_t to_stride, const char *from, int64_t from_stride, size_t count, size_t bytes,
                        size_t unit)
{
    /* Unrolling pays where a run is a single move. */
    for (; __builtin_constant_p(bytes) && count >= 4; count -= 4) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            copy_run(address_add(to, i * to_stride), address_add(from, i * from_stride), bytes, unit);
        to = address_add(to, 4 * to_stride);
        from = address_add(from, 4 * from_stride);
    }
    for (; count; count--) {
        copy_run(to, from, bytes, unit);
        to = address_add(to, to_stride);
        from = address_add(from, from_stride);
    }
}

/* Packs 8-byte words two to a store: a ring's lines come from another core, and fewer stores keep more of them on
 * their way. `count` is a multiple of 4. */
static void gather_words(char *to, const char *from, int64_t stride, size_t count)
{
    for (; count; count -= 4, to += 32, from = address_add(from, 4 * stride)) {
#pragma GCC unroll 2
        for (int64_t i = 0; i < 4; i += 2) {
            uint64_t low, high;

            memcpy(&low, address_add(from, i * stride), 8);
            memcpy(&high, address_add(from, (i + 1) * stride), 8);

            uint64_t both __attribute__((vector_size(16))) = {low, high};

            memcpy(to + 8 * i, &both, 16);
        }
    }
}

void copy_strided(char *to, int64_t to_stride, const char *from, int64_t from_stride, size_t count, size_t bytes)
{
    if (bytes == 8 && to_stride == 8) {
        size_t most = count - count % 4;

        gather_words(to, from, from_stride, most);
        to += 8 * most;
        from = address_add(from, most * from_stride);
        count -= most;
    }
#define MOVE(length, unit) copy_spaced(to, to_stride, from, from_stride, count, length, unit)
    WITH_UNIT(bytes, MOVE)
#undef MOVE
}

static void move_strided(enum direction way, char *memory, int64_t stride, char *packed, int64_t packed_stride,
                         size_t count, size_t bytes)
{
    if (way == PACK)
        copy_strided(packed, packed_stride, memory, stride, count, bytes);
    else
        copy_strided(memory, stride, packed, packed_stride, count, bytes);
}

INLINE void copy_listed(enum direction way, char *memory, const int64_t *offsets, char *packed, size_t count,
                        size_t bytes, size_t unit)
{
    if (way == PACK)
        for (size_t i = 0; i < count; i++)
            copy_run(packed + i * bytes, address_add(memory, offsets[i]), bytes, unit);
    else
        for (size_t i = 0; i < count; i++)
            copy_run(address_add(memory, offsets[i]), packed + i * bytes, bytes, unit);
}

static void move_listed(enum direction way, char *memory, const int64_t *offsets, char *packed, size_t count,
                        size_t bytes){
#define MOVE(length, unit) copy_listed(way, memory, offsets, packed, count, length, unit)
    WITH_UNIT(bytes, MOVE)
#undef MOVE
}

INLINE void move_run(enum direction way, char *memory, char *packed, size_t bytes)
{
    char *to = way == PACK ? packed : memory;
    const char *from = way == PACK ? memory : packed;

    if (bytes < 4 || bytes > 32)
        copy_run(to, from, bytes, 0);
    else if (bytes >= 16)
        copy_run(to, from, bytes, 16);
    else if (bytes >= 8)
        copy_run(to, from, bytes, 8);
    else
        copy_run(to, from, bytes, 4);
}

/* An array of small structs goes field by field, so that each loop has one length of run. */
static void move_structs(enum direction way, const struct piece *piece, char *memory, char *packed, size_t count)
{
    const struct layout *fields = piece->inner;

    for (size_t first = 0; first < count; first += TILE)
        for (int64_t i = 0; i < fields->count; i++)
            move_strided(way, address_add(memory, first * piece->stride + fields->offsets[i]), piece->stride,
                         packed + first * piece->bytes + fields->starts[i], piece->bytes, MIN(count - first, TILE),
                         fields->starts[i + 1] - fields->starts[i]);
}

static void move_piece(enum direction way, const struct piece *piece, char *base, size_t offset, char *packed,
                       size_t bytes);

static void move_layout(enum direction way, const struct layout *layout, char *base, size_t offset, char *packed,
                        size_t bytes)
{
    int64_t index = layout_find(layout, offset);
    size_t skip = offset - layout->starts[index], run = layout->run_bytes;

    while (bytes) {
        size_t parts = 1, moved = MIN(bytes, layout->starts[index + 1] - layout->starts[index] - skip);

        if (!layout->offsets) {
            move_piece(way, &layout->pieces[index], base, skip, packed, moved);
        } else if (run && moved == run) {
            parts = bytes / run;
            moved = parts * run;
            move_listed(way, base, layout->offsets + index, packed, parts, run);
        } else {
            move_run(way, address_add(base, layout->offsets[index] + skip), packed, moved);
        }
        index += parts;
        packed += moved;
        bytes -= moved;
        skip = 0;
    }
}

/* Never looks at the piece's count, so a datatype's `array` serves any number of elements. */
static void move_piece(enum direction way, const struct piece *piece, char *base, size_t offset, char *packed,
                       size_t bytes)
{
    const struct layout *inner = piece->inner;
    size_t each = piece->bytes, index = offset ? offset / each : 0, skip = offset - index * each;

    while (bytes) {
        char *memory = address_add(base, piece->offset + index * piece->stride);
        size_t copies = 1, moved = MIN(bytes, each - skip);
        bool several = !skip && bytes / 2 >= each;

        if (several && (!inner || (inner->offsets && inner->count <= SMALL_STRUCT))) {
            copies = bytes / each;
            moved = copies * each;
            if (inner)
                move_structs(way, piece, memory, packed, copies);
            else
                move_strided(way, memory, piece->stride, packed, piece->bytes, copies, each);
        } else if (inner) {
            move_layout(way, inner, memory, skip, packed, moved);
        } else {
            move_run(way, memory + skip, packed, moved);
        }
        index += copies;
        packed += moved;
        bytes -= moved;
        skip = 0;
    }
}

OUT_OF_LINE void buffer_pack(struct buffer data, size_t offset, void *packed, size_t bytes)
{
    if (!data.type->contiguous)
        move_piece(PACK, &data.type->array, data.base, offset, packed, bytes);
    else if (bytes)
        memcpy(packed, buffer_start(data) + offset, bytes);
}

OUT_OF_LINE void buffer_unpack(struct buffer data, size_t offset, const void *packed, size_t bytes)
{
    if (!data.type->contiguous)
        move_piece(UNPACK, &data.type->array, data.base, offset, (char *)packed, bytes);
    else if (bytes)
        memcpy(buffer_start(data) + offset, packed, bytes);
}

static OUT_OF_LINE void copy_through_bounce(struct buffer to, struct buffer from, size_t bytes)
{
    char bounce[BOUNCE_BYTES];

    for (size_t offset = 0; offset < bytes; offset += sizeof bounce) {
        size_t length = MIN(bytes - offset, sizeof bounce);

        buffer_pack(from, offset, bounce, length);
        buffer_unpack(to, offset, bounce, length);
    }
}

void buffer_copy(struct buffer to, struct buffer from, size_t bytes)
{
    if (buffer_is_direct(to))
        buffer_pack(from, 0, buffer_start(to), bytes);
    else if (buffer_is_direct(from))
        buffer_unpack(to, 0, buffer_start(from), bytes);
    else
        copy_through_bounce(to, from, bytes);
}
