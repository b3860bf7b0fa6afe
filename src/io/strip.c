#include "io/strip.h"

#include "base/memory.h"

static bool strips_add(void *list, struct strip strip)
{
    struct strips *strips = list;
    struct strip *last = strips->count ? &strips->items[strips->count - 1] : NULL;

    if (strip.count == 1 || strip.stride == strip.bytes)
        strip = (struct strip){strip.offset, 1, 0, strip.count * strip.bytes};
    if (last && last->count == 1 && strip.count == 1 && strip_end(last) == strip.offset) {
        last->bytes += strip.bytes;
        return true;
    }
    if (strips->count == strips->capacity) {
        strips->capacity = 2 * strips->capacity + 8;
        strips->items = memory_resize(strips->items, strips->capacity, sizeof strip);
    }
    strips->items[strips->count++] = strip;
    strips->runs += strip.count;
    return true;
}

void strips_list(struct strips *strips, const struct datatype *type, int64_t origin, int64_t position, int64_t bytes)
{
    strips->count = strips->runs = 0;
    if (type->contiguous && bytes)
        strips_add(strips, (struct strip){origin + type->true_lb + position, 1, 0, bytes});
    else
        piece_walk(&type->array, origin, position, bytes, strips_add, strips);
}

int64_t strips_locate(const struct datatype *type, int64_t position)
{
    const struct piece *piece = &type->array;

    for (int64_t offset = 0;;) {
        const struct layout *layout = piece->inner;

        offset += piece->offset + position / piece->bytes * piece->stride;
        position %= piece->bytes;
        if (!layout)
            return offset + position;

        int64_t index = layout_find(layout, position);

        position -= layout->starts[index];
        if (!layout->pieces)
            return offset + layout->offsets[index] + position;
        piece = &layout->pieces[index];
    }
}

void strips_copy(const struct strips *strips, enum direction way, char *window, int64_t origin, struct buffer data,
                 int64_t position)
{
    int64_t bytes = 0;

    for (int64_t i = 0; i < strips->count; i++)
        bytes += strips->items[i].count * strips->items[i].bytes;

    char *bounce = buffer_is_direct(data) ? NULL : memory_resize(NULL, 1, bytes);
    char *packed = bounce ? bounce : address_add(buffer_start(data), position);

    if (bounce && way == WRITING)
        buffer_pack(data, position, bounce, bytes);
    for (int64_t i = 0; i < strips->count; i++) {
        struct strip strip = strips->items[i];
        char *place = window + (strip.offset - origin);

        if (way == WRITING)
            copy_strided(place, strip.stride, packed, strip.bytes, strip.count, strip.bytes);
        else
            copy_strided(packed, strip.bytes, place, strip.stride, strip.count, strip.bytes);
        packed += strip.count * strip.bytes;
    }
    if (bounce && way == READING)
        buffer_unpack(data, position, bounce, bytes);
    free(bounce);
}

/* What follows `whole`, beginning at `start`. */
static struct survey survey_extend(struct survey whole, int64_t start, struct survey next)
{
    enum run_order seam = start < whole.last ? RUNS_FALL : start < whole.end ? RUNS_OVERLAP : RUNS_APART;

    return (struct survey){MAX(seam, MAX(whole.order, next.order)), whole.runs + next.runs, start + next.last,
                           MAX(whole.end, start + next.end)};
}

/* Layouts that were surveyed lately. A type may repeat one so often that surveying each copy would never end. */
struct memo {
    struct memo_entry {
        const struct layout *layout;
        struct survey survey;
    } entries[31];
};

static struct survey survey_piece(const struct piece *piece, struct memo *memo);

static struct survey survey_layout(const struct layout *layout, struct memo *memo)
{
    struct memo_entry *entry = &memo->entries[(uintptr_t)layout % COUNT_OF(memo->entries)];
    struct survey whole = {0};

    if (entry->layout == layout)
        return entry->survey;
    for (int64_t i = 0; i < layout->count; i++)
        if (layout->pieces)
            whole = survey_extend(whole, layout->pieces[i].offset, survey_piece(&layout->pieces[i], memo));
        else
            whole = survey_extend(whole, layout->offsets[i],
                                  (struct survey){.runs = 1, .end = layout->starts[i + 1] - layout->starts[i]});
    *entry = (struct memo_entry){layout, whole};
    return whole;
}

static struct survey survey_piece(const struct piece *piece, struct memo *memo)
{
    struct survey one =
        piece->inner ? survey_layout(piece->inner, memo) : (struct survey){.runs = 1, .end = piece->bytes};

    if (piece->count <= 1)
        return one;

    int64_t reach = (piece->count - 1) * piece->stride;

    return (struct survey){survey_extend(one, piece->stride, one).order, one.runs * piece->count, reach + one.last,
                           MAX(reach, 0) + one.end};
}

struct survey strips_survey(const struct piece *piece)
{
    return survey_piece(piece, &(struct memo){0});
}
