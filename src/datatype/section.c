/* Lays a layout over a section. Copies that keep step with a dimension stay one strided piece, so a row of a matrix or
 * a face of a block takes a few pieces, whatever its size. */
#include "datatype/section.h"

#include "base/error.h"
#include "base/memory.h"
#include "datatype/recipe.h"

struct pieces {
    struct piece *list;
    int64_t count;
};

static void pieces_add(struct pieces *pieces, struct piece piece)
{
    pieces->list = memory_grow(pieces->list, pieces->count, sizeof piece);
    pieces->list[pieces->count++] = piece;
}

static struct piece pieces_join(struct pieces pieces)
{
    struct piece joined = piece_join(pieces.list, pieces.count);

    free(pieces.list);
    return joined;
}

/* `count` whole indices of dimension `level`. */
static struct piece indices_of(const struct section *section, int level, int64_t count)
{
    const struct dimension *dimension = &section->dimensions[level];

    if (!level)
        return (struct piece){.count = 1, .bytes = count};
    return piece_repeat(indices_of(section, level - 1, dimension[-1].extent), count, dimension->stride);
}

/* Bytes of the copy, counted from the start of a part that lies at `origin` and has the dimensions up to `level`. */
static void lay_run(struct pieces *laid, const struct section *section, int level, int64_t origin, int64_t offset,
                    int64_t bytes)
{
    const struct dimension *dimension = &section->dimensions[level];

    for (int64_t taken; bytes; offset += taken, bytes -= taken) {
        int64_t skip = offset % dimension->bytes, whole = skip ? 0 : bytes / dimension->bytes;
        int64_t place = origin + offset / dimension->bytes * dimension->stride;

        taken = whole ? whole * dimension->bytes : MIN(bytes, dimension->bytes - skip);
        if (whole) {
            struct piece piece = indices_of(section, level, whole);

            piece.offset += place;
            pieces_add(laid, piece);
        } else {
            lay_run(laid, section, level - 1, place, skip, taken);
        }
    }
}

/* The lowest and the highest byte. */
struct bounds {
    int64_t low, high;
};

/* Of one copy, from where it is placed. */
static struct bounds copy_bounds(const struct piece *piece)
{
    struct bounds bounds = {0, piece->inner ? 0 : piece->bytes - 1};

    for (int64_t i = 0; piece->inner && i < piece->inner->count; i++) {
        struct piece part = piece_part(piece, i);
        struct bounds inner = copy_bounds(&part);
        int64_t reach = (part.count - 1) * part.stride;

        bounds.low = MIN(bounds.low, part.offset + inner.low + MIN(reach, 0));
        bounds.high = MAX(bounds.high, part.offset + inner.high + MAX(reach, 0));
        piece_release(part);
    }
    return bounds;
}

/* How many copies stay within one index of the dimension above `level`, and so are evenly spaced in memory too. */
static int64_t copies_in_step(const struct section *section, int level, struct bounds first, int64_t stride)
{
    int64_t room = section->dimensions[level].bytes * section->dimensions[level].extent;

    if (!stride)
        return INT64_MAX;
    if (first.low / room != first.high / room)
        return 1;
    return 1 + (stride > 0 ? (room - 1 - first.high % room) / stride : first.low % room / -stride);
}

static void lay_piece(struct pieces *laid, const struct section *section, const struct piece *piece, int64_t origin);

static struct piece lay_copy(const struct section *section, const struct piece *piece, int64_t offset)
{
    struct pieces laid = {0};

    if (!piece->inner)
        lay_run(&laid, section, section->rank - 1, 0, offset, piece->bytes);
    for (int64_t i = 0; piece->inner && i < piece->inner->count; i++) {
        struct piece part = piece_part(piece, i);

        lay_piece(&laid, section, &part, offset);
        piece_release(part);
    }
    return pieces_join(laid);
}

static void lay_piece(struct pieces *laid, const struct section *section, const struct piece *piece, int64_t origin)
{
    struct bounds bounds = piece->count > 1 ? copy_bounds(piece) : (struct bounds){0};
    int level = section->rank - 1;

    while (piece->stride % section->dimensions[level].bytes)
        level--;

    const struct dimension *dimension = &section->dimensions[level];

    for (int64_t done = 0, count; done < piece->count; done += count) {
        int64_t offset = origin + piece->offset + done * piece->stride;

        count =
            copies_in_step(section, level, (struct bounds){offset + bounds.low, offset + bounds.high}, piece->stride);
        count = MIN(count, piece->count - done);

        int64_t stride = count > 1 ? piece->stride / dimension->bytes * dimension->stride : 0;

        pieces_add(laid, piece_repeat(lay_copy(section, piece, offset), count, stride));
    }
}

int datatype_lay(struct datatype *type, const struct section *section, struct datatype **laid)
{
    struct recipe *recipe = recipe_new(COMBINER_DUP, 0, 1);
    struct pieces pieces = {0};

    recipe->types[0] = type;
    TRY(datatype_create(recipe, laid));
    lay_piece(&pieces, section, &type->shape, 0);

    struct datatype *made = *laid;
    struct piece shape = pieces_join(pieces);
    struct bounds bounds = copy_bounds(&shape);
    int64_t reach = (shape.count - 1) * shape.stride;

    piece_release(made->shape);
    piece_release(made->array);
    made->lb = made->true_lb = shape.offset + bounds.low + MIN(reach, 0);
    made->extent = made->true_extent = bounds.high + 1 - bounds.low + llabs(reach);
    made->shape = shape;
    made->array = piece_share(&shape);
    made->contiguous = piece_is_run(&shape);
    made->committed = made->laid = true;
    return OK;
}

struct datatype *datatype_unlaid(const struct datatype *laid)
{
    return laid->recipe->types[0];
}
