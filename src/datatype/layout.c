/* Builds layouts in their simplest form, since the form decides which loop packs them: adjacent runs become one,
 * strides that continue each other become one, and a list that is evenly spaced becomes a stride. */
#include "datatype/layout.h"

#include "base/memory.h"

/* A piece of at most this many parts is spelled out in the list that holds it. The bound keeps nesting linear. */
enum { FEW_PARTS = 8 };

struct sequence {
    struct piece *pieces;
    int64_t count;
};

void piece_release(struct piece piece)
{
    struct layout *layout = piece.inner;

    if (!layout || --layout->references)
        return;
    for (int64_t i = 0; layout->pieces && i < layout->count; i++)
        piece_release(layout->pieces[i]);
    free(layout->pieces);
    free(layout->offsets);
    free(layout);
}

static void sequence_push(struct sequence *sequence, struct piece piece)
{
    struct piece *last = sequence->count ? &sequence->pieces[sequence->count - 1] : NULL;

    if (last && piece_is_run(last) && piece_is_run(&piece) && last->offset + last->bytes == piece.offset) {
        last->bytes += piece.bytes;
        return;
    }
    sequence->pieces = memory_grow(sequence->pieces, sequence->count, sizeof piece);
    sequence->pieces[sequence->count++] = piece;
}

struct piece piece_part(const struct piece *piece, int64_t index)
{
    const struct layout *layout = piece->inner;

    if (!layout)
        return (struct piece){.count = 1, .bytes = piece->bytes};
    if (layout->pieces)
        return piece_share(&layout->pieces[index]);
    return (struct piece){
        .offset = layout->offsets[index], .count = 1, .bytes = layout->starts[index + 1] - layout->starts[index]};
}

/* The piece is not empty. */
static void sequence_append(struct sequence *sequence, struct piece piece)
{
    int64_t parts = piece.inner ? piece.inner->count : 1;

    if (piece.count > FEW_PARTS / parts) {
        sequence_push(sequence, piece);
        return;
    }

    int64_t done = 0;

    do {
        struct piece part = piece_part(&piece, done % parts);

        part.offset += piece.offset + done / parts * piece.stride;
        sequence_push(sequence, part);
    } while (++done < piece.count * parts);
    piece_release(piece);
}

/* Turns the sequence into a layout, and returns one copy of that. */
static struct piece sequence_close(struct sequence sequence)
{
    struct piece *pieces = sequence.pieces;
    int64_t count = sequence.count, origin = pieces[0].offset;
    struct layout *layout = memory_zeroed(1, sizeof *layout + (count + 1) * sizeof *layout->starts);
    bool all_runs = true, same_length = true;

    layout->references = 1;
    layout->count = count;
    for (int64_t i = 0; i < count; i++) {
        pieces[i].offset -= origin;
        layout->starts[i + 1] = layout->starts[i] + pieces[i].count * pieces[i].bytes;
        all_runs &= piece_is_run(&pieces[i]);
        same_length &= pieces[i].bytes == pieces[0].bytes;
    }
    if (all_runs) {
        layout->run_bytes = same_length ? pieces[0].bytes : 0;
        layout->offsets = memory_resize(NULL, count, sizeof *layout->offsets);
        for (int64_t i = 0; i < count; i++)
            layout->offsets[i] = pieces[i].offset;
        free(pieces);
    } else {
        layout->pieces = memory_resize(pieces, count, sizeof *pieces);
    }
    return (struct piece){.offset = origin, .count = 1, .bytes = layout->starts[count], .inner = layout};
}

struct piece piece_stepped(struct piece piece, int64_t stride)
{
    if (piece.count > 1) {
        struct sequence sequence = {0};

        if ((__int128)piece.count * piece.stride == stride)
            return piece;
        sequence_append(&sequence, piece);
        piece = sequence_close(sequence);
    }
    piece.stride = stride;
    return piece;
}

struct piece piece_repeat(struct piece piece, int64_t count, int64_t stride)
{
    if (!count || !piece.count) {
        piece_release(piece);
        return (struct piece){0};
    }
    if (count == 1)
        return piece;
    piece = piece_stepped(piece, stride);
    piece.count *= count;
    if (!piece.inner && piece.stride == piece.bytes)
        return (struct piece){.offset = piece.offset, .count = 1, .bytes = piece.count * piece.bytes};
    return piece;
}

static bool pieces_are_regular(const struct piece *pieces, int64_t count)
{
    const struct piece *first = pieces;

    for (const struct piece *piece = first + 1; piece < first + count; piece++)
        if (piece->count != first->count || piece->bytes != first->bytes || piece->inner != first->inner ||
            (piece->count > 1 && piece->stride != first->stride) ||
            piece->offset - piece[-1].offset != first[1].offset - first->offset)
            return false;
    return true;
}

static struct piece pieces_fold(const struct piece *pieces, int64_t count)
{
    for (int64_t i = 1; i < count; i++)
        piece_release(pieces[i]);
    return piece_repeat(pieces[0], count, count > 1 ? pieces[1].offset - pieces[0].offset : 0);
}

struct piece piece_join(const struct piece *pieces, int64_t count)
{
    struct sequence sequence = {0};

    if (count < 1)
        return (struct piece){0};
    if (pieces_are_regular(pieces, count))
        return pieces_fold(pieces, count);
    for (int64_t i = 0; i < count; i++)
        sequence_append(&sequence, pieces[i]);

    /* Merging may have made it regular, or a single run. */
    if (!pieces_are_regular(sequence.pieces, sequence.count))
        return sequence_close(sequence);

    struct piece folded = pieces_fold(sequence.pieces, sequence.count);

    free(sequence.pieces);
    return folded;
}

static int64_t layout_walk(const struct layout *layout, int64_t origin, int64_t position, int64_t bytes,
                           strip_taker *take, void *list)
{
    int64_t done = 0;

    for (int64_t index = layout_find(layout, position); done < bytes; index++) {
        int64_t skip = position + done - layout->starts[index];
        int64_t length = MIN(bytes - done, layout->starts[index + 1] - layout->starts[index] - skip);
        int64_t taken = layout->pieces
                            ? piece_walk(&layout->pieces[index], origin, skip, length, take, list)
                            : length * take(list, (struct strip){origin + layout->offsets[index] + skip, 1, 0, length});

        done += taken;
        if (taken < length)
            break;
    }
    return done;
}

/* It enters by a division in a piece and a binary search in a list, so its time follows the strips and not their place.
 */
int64_t piece_walk(const struct piece *piece, int64_t origin, int64_t position, int64_t bytes, strip_taker *take,
                   void *list)
{
    int64_t each = piece->bytes, done = 0;

    for (int64_t length = 0, taken = 0; done < bytes && taken >= length; done += taken) {
        int64_t skip = (position + done) % each,
                start = origin + piece->offset + (position + done) / each * piece->stride;

        length = MIN(bytes - done, each - skip);

        int64_t count = length == each ? (bytes - done) / each : 1;

        taken = piece->inner ? layout_walk(piece->inner, start, skip, length, take, list)
                             : count * length * take(list, (struct strip){start + skip, count, piece->stride, length});
    }
    return done;
}
