/* The constructors. Each is a few steps on a draft of the type map: repeat it, shift it, join several. A draft keeps
 * only what the standard's formulas need, the span of its data and that of its markers, beside its layout. */
#include "datatype/recipe.h"

#include "base/error.h"
#include "base/memory.h"

#include <inttypes.h>

struct span {
    bool exists;
    int64_t low, high;
};

struct draft {
    bool overflowed; /* then the other fields mean nothing, and the shape no longer changes */
    int64_t size;
    struct span data;
    struct span lower, upper; /* the markers of each kind; only the least lower and the greatest upper one count */
    struct span padded;       /* where the parts end, with their padding */
    int64_t alignment_bits;   /* which a distance lacks if it keeps the data aligned */
    bool askew;
    struct piece shape;
};

static int64_t add(struct draft *draft, int64_t a, int64_t b)
{
    draft->overflowed |= __builtin_add_overflow(a, b, &a);
    return a;
}

static int64_t multiply(struct draft *draft, int64_t a, int64_t b)
{
    draft->overflowed |= __builtin_mul_overflow(a, b, &a);
    return a;
}

static int64_t span_length(struct draft *draft, struct span span)
{
    int64_t length;

    draft->overflowed |= __builtin_sub_overflow(span.high, span.low, &length);
    return length;
}

static void span_move(struct draft *draft, struct span *span, int64_t low_by, int64_t high_by)
{
    if (span->exists)
        *span = (struct span){true, add(draft, span->low, low_by), add(draft, span->high, high_by)};
}

static struct span span_union(struct span a, struct span b)
{
    if (!a.exists || !b.exists)
        return a.exists ? a : b;
    return (struct span){true, MIN(a.low, b.low), MAX(a.high, b.high)};
}

static bool draft_is_void(const struct draft *draft)
{
    return !draft->data.exists && !draft->lower.exists && !draft->upper.exists;
}

/* The layout may be changed only while this holds. */
static bool draft_fits(struct draft *draft)
{
    span_length(draft, draft->data);
    return !draft->overflowed;
}

/* For copies that lie from `low_by` to `high_by` away, at multiples of `step`. */
static void draft_move(struct draft *draft, int64_t low_by, int64_t high_by, int64_t step)
{
    span_move(draft, &draft->data, low_by, high_by);
    span_move(draft, &draft->padded, high_by, high_by);
    span_move(draft, &draft->lower, low_by, low_by);
    span_move(draft, &draft->upper, high_by, high_by);
    draft->askew |= (step & draft->alignment_bits) != 0;
}

/* Distances come as a number of units, since their product may overflow where it does not matter. */
static struct draft draft_repeat(struct draft draft, int64_t count, int64_t stride, int64_t unit)
{
    if (count == 0) {
        piece_release(draft.shape);
        return (struct draft){0};
    }
    if (count == 1 || draft_is_void(&draft))
        return draft;

    int64_t step = multiply(&draft, stride, unit), reach = multiply(&draft, count - 1, step);

    draft.size = multiply(&draft, draft.size, count);
    draft_move(&draft, MIN(reach, 0), MAX(reach, 0), step);
    if (draft_fits(&draft))
        draft.shape = piece_repeat(draft.shape, count, step);
    return draft;
}

static struct draft draft_shift(struct draft draft, int64_t distance, int64_t unit)
{
    if (draft_is_void(&draft))
        return draft;

    int64_t bytes = multiply(&draft, distance, unit);

    draft_move(&draft, bytes, bytes, bytes);
    if (draft_fits(&draft) && draft.size)
        draft.shape.offset += bytes;
    return draft;
}

static struct draft draft_mark(struct draft draft, int64_t lb, int64_t extent)
{
    int64_t ub = add(&draft, lb, extent);

    draft.lower = (struct span){true, lb, lb};
    draft.upper = (struct span){true, ub, ub};
    return draft;
}

/* `length` consecutive elements of a type. */
static struct draft draft_block(const struct datatype *type, int64_t length)
{
    int64_t ub = type->lb + type->extent;
    struct draft draft = {
        .size = type->size,
        .data = {type->size > 0, type->true_lb, type->true_lb + type->true_extent},
        .lower = {type->lb_marked, type->lb, type->lb},
        .upper = {type->ub_marked, ub, ub},
        .padded = {type->size > 0 && !type->ub_marked, ub, ub},
        .alignment_bits = type->alignment - 1,
        .askew = type->askew,
        .shape = piece_share(length > 1 ? &type->array : &type->shape),
    };

    return draft_repeat(draft, length, 1, type->extent);
}

/* Drafts on their way to being joined. `pieces` has room for all of them. */
struct joint {
    struct draft whole;
    struct piece *pieces;
    int64_t count;
};

static void joint_add(struct joint *joint, struct draft part)
{
    struct draft *whole = &joint->whole;

    whole->overflowed |= part.overflowed;
    whole->askew |= part.askew;
    whole->size = add(whole, whole->size, part.size);
    whole->data = span_union(whole->data, part.data);
    whole->padded = span_union(whole->padded, part.padded);
    whole->lower = span_union(whole->lower, part.lower);
    whole->upper = span_union(whole->upper, part.upper);
    if (part.shape.count)
        joint->pieces[joint->count++] = part.shape;
}

static struct draft joint_close(struct joint *joint)
{
    if (draft_fits(&joint->whole))
        joint->whole.shape = piece_join(joint->pieces, joint->count);
    else
        while (joint->count)
            piece_release(joint->pieces[--joint->count]);
    return joint->whole;
}

static int check_not_negative(int class, const char *what, const int64_t *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (values[i] < 0)
            return FAIL(class, "the %s %" PRId64 " is negative. Pass zero or more.", what, values[i]);
    return OK;
}

static int draft_vector(const struct recipe *recipe, struct draft *draft)
{
    const int64_t *numbers = recipe->numbers;
    const struct datatype *old = recipe->types[0];

    TRY(check_not_negative(ERR_COUNT, "count", numbers, 1));
    if (recipe->combiner == COMBINER_CONTIGUOUS) {
        *draft = draft_block(old, numbers[0]);
        return OK;
    }
    TRY(check_not_negative(ERR_ARG, "block length", numbers + 1, 1));
    *draft = draft_repeat(draft_block(old, numbers[1]), numbers[0], numbers[2],
                          recipe->combiner == COMBINER_VECTOR ? old->extent : 1);
    return OK;
}

static int draft_indexed(const struct recipe *recipe, struct draft *draft)
{
    enum combiner combiner = recipe->combiner;
    bool one_length = combiner == COMBINER_INDEXED_BLOCK || combiner == COMBINER_HINDEXED_BLOCK;
    bool in_extents = combiner == COMBINER_INDEXED || combiner == COMBINER_INDEXED_BLOCK;
    int64_t count = recipe->numbers[0], length_count = one_length ? 1 : count;
    const int64_t *lengths = recipe->numbers + 1, *displacements = lengths + length_count;

    TRY(check_not_negative(ERR_ARG, "block length", lengths, length_count));

    struct joint joint = {.pieces = memory_resize(NULL, count, sizeof *joint.pieces)};

    for (int64_t i = 0; i < count; i++) {
        const struct datatype *old = recipe->types[combiner == COMBINER_STRUCT ? i : 0];
        struct draft block = draft_block(old, lengths[one_length ? 0 : i]);

        joint_add(&joint, draft_shift(block, displacements[i], in_extents ? old->extent : 1));
    }
    *draft = joint_close(&joint);
    free(joint.pieces);
    return OK;
}

/* What one dimension of an array contributes: from index `first`, `blocks` blocks of `length` indices that start
 * `period` apart, and at the next such start a shorter block of `rest`. */
struct selection {
    int64_t first, blocks, length, period, rest;
};

static struct draft draft_select(struct draft row, struct selection chosen, int64_t step)
{
    struct joint joint = {.pieces = (struct piece[2]){{0}}};
    struct draft rest = row;

    rest.shape = piece_share(&row.shape);
    rest = draft_repeat(rest, chosen.rest, 1, step);
    if (chosen.rest)
        rest = draft_shift(rest, chosen.blocks * chosen.period, step);
    joint_add(&joint, draft_repeat(draft_repeat(row, chosen.length, 1, step), chosen.blocks, chosen.period, step));
    joint_add(&joint, rest);
    return draft_shift(joint_close(&joint), chosen.first, step);
}

static int select_subarray(const int64_t *numbers, int64_t dimension, struct selection *chosen)
{
    int64_t dimensions = numbers[0];
    const int64_t *column = numbers + 1 + dimension;
    int64_t size = column[0], length = column[dimensions], start = column[2 * dimensions];

    if (size < 1 || length < 0 || start < 0 || start > size - length)
        return FAIL(ERR_ARG,
                    "in dimension %" PRId64 ", %" PRId64 " elements from index %" PRId64
                    " do not lie in an array of %" PRId64 ". Keep the subarray inside an array that is not empty.",
                    dimension, length, start, size);
    *chosen = (struct selection){.first = start, .blocks = 1, .length = length};
    return OK;
}

static int check_grid(const int64_t *numbers)
{
    int64_t processes = numbers[0], rank = numbers[1], dimensions = numbers[2], product = 1;
    const int64_t *grid = numbers + 3 + 3 * dimensions;

    for (int64_t i = 0; i < dimensions && product <= processes; i++)
        product *= MAX(grid[i], 0);
    if (processes < 1 || product != processes)
        return FAIL(ERR_ARG, "the process grid does not hold %" PRId64 " processes. Make its sizes multiply to that.",
                    processes);
    if (rank < 0 || rank >= processes)
        return FAIL(ERR_RANK, "rank %" PRId64 " is not in the process grid. Use 0 to %" PRId64 ".", rank,
                    processes - 1);
    return OK;
}

static int select_darray(const int64_t *numbers, int64_t dimension, struct selection *chosen)
{
    int64_t dimensions = numbers[2], place = numbers[1];
    const int64_t *column = numbers + 3 + dimension, *grid = numbers + 3 + 3 * dimensions;
    int64_t size = column[0], distribution = column[dimensions], length = column[2 * dimensions];
    int64_t processes = grid[dimension];

    if (size < 1)
        return FAIL(ERR_ARG, "dimension %" PRId64 " has %" PRId64 " elements. Give it at least one.", dimension, size);

    int64_t least = distribution == DISTRIBUTE_BLOCK ? (size - 1) / processes + 1 : 1;

    if (distribution == DISTRIBUTE_NONE)
        length = size;
    else if (length == DISTRIBUTE_DEFAULT)
        length = least;
    if (length < least)
        return FAIL(ERR_ARG, "blocks of %" PRId64 " do not cover dimension %" PRId64 ". Use at least %" PRId64 ".",
                    length, dimension, least);

    /* The process grid is in row-major order, whatever the order of the array. */
    for (int64_t i = dimensions - 1; i > dimension; i--)
        place /= grid[i];
    place %= processes;

    int64_t full = size / length, blocks = full / processes + (place < full % processes);
    int64_t rest = place == full % processes ? size % length : 0, parts = blocks + (rest > 0);

    *chosen = (struct selection){parts ? place * length : 0, blocks, blocks ? length : 0,
                                 parts > 1 ? processes * length : 0, rest};
    return OK;
}

static int draft_array(const struct recipe *recipe, struct draft *draft)
{
    bool distributed = recipe->combiner == COMBINER_DARRAY;
    const int64_t *numbers = recipe->numbers, *sizes = numbers + (distributed ? 3 : 1);
    int64_t dimensions = sizes[-1], order = numbers[recipe->number_count - 1], step = recipe->types[0]->extent;
    struct draft whole = {0};

    if (distributed)
        TRY(check_grid(numbers));
    *draft = draft_block(recipe->types[0], 1);
    for (int64_t i = 0; i < dimensions; i++) {
        int64_t dimension = order == ORDER_FORTRAN ? i : dimensions - 1 - i;
        struct selection chosen;

        TRY((distributed ? select_darray : select_subarray)(numbers, dimension, &chosen));
        *draft = draft_select(*draft, chosen, step);
        step = multiply(&whole, step, sizes[dimension]);
    }
    *draft = draft_mark(*draft, 0, step);
    draft->overflowed |= whole.overflowed;
    return OK;
}

static int draft_recipe(const struct recipe *recipe, struct draft *draft)
{
    switch (recipe->combiner) {
    case COMBINER_CONTIGUOUS:
    case COMBINER_VECTOR:
    case COMBINER_HVECTOR:
        return draft_vector(recipe, draft);
    case COMBINER_INDEXED:
    case COMBINER_HINDEXED:
    case COMBINER_INDEXED_BLOCK:
    case COMBINER_HINDEXED_BLOCK:
    case COMBINER_STRUCT:
        return draft_indexed(recipe, draft);
    case COMBINER_SUBARRAY:
    case COMBINER_DARRAY:
        return draft_array(recipe, draft);
    case COMBINER_RESIZED:
        *draft = draft_mark(draft_block(recipe->types[0], 1), recipe->numbers[0], recipe->numbers[1]);
        return OK;
    default:
        *draft = draft_block(recipe->types[0], 1);
        return OK;
    }
}

/* Sums up what the type inherits from the elements in its signature. None of the sums exceeds its size. */
static void type_inherit(struct datatype *type)
{
    type->alignment = 1;
    for (int64_t i = 0; i < type->recipe->type_count; i++) {
        const struct datatype *old = type->recipe->types[i];
        int64_t length = signature_length(type, i);

        type->depth = MAX(type->depth, old->depth + 1);
        if (!length)
            continue;
        type->uniform = !type->elements || type->uniform == old->uniform ? old->uniform : NULL;
        type->alignment = MAX(type->alignment, old->alignment);
        type->elements += length * old->elements;
        type->external_size += length * old->external_size;
    }
}

static int type_measure(struct datatype *type, struct draft *draft)
{
    TRY(draft_recipe(type->recipe, draft));
    if (draft_fits(draft)) {
        struct span data = draft->data.exists ? draft->data : (struct span){0};
        struct span bounds = {true, draft->lower.exists ? draft->lower.low : data.low, draft->upper.high};

        type->size = draft->size;
        type_inherit(type);
        type->true_lb = data.low;
        type->true_extent = data.high - data.low;
        type->lb_marked = draft->lower.exists;
        type->ub_marked = draft->upper.exists;
        type->askew = draft->askew;
        if (!type->ub_marked) {
            /* Off their alignment, parts could otherwise stick out of the whole, which programs do not expect. */
            bounds.high = type->askew ? draft->padded.high : data.high;
            span_move(draft, &bounds, 0, (int64_t)(-(uint64_t)span_length(draft, bounds) & (type->alignment - 1U)));
        }
        type->lb = bounds.low;
        type->extent = span_length(draft, bounds);
    }
    if (draft->overflowed)
        return FAIL(ERR_VALUE_TOO_LARGE,
                    "the datatype's size or bounds overflow 64 bits. Check its counts and strides.");
    if (type->depth > DEPTH_LIMIT)
        return FAIL(ERR_TYPE, "datatypes nest at most %d deep. List the parts in one struct instead.", DEPTH_LIMIT);
    return OK;
}

int datatype_build(struct datatype *type, struct recipe *recipe)
{
    struct draft draft = {0};

    type->recipe = recipe;

    int failure = type_measure(type, &draft);

    if (failure) {
        piece_release(draft.shape);
        free(recipe);
        return failure;
    }
    type->shape = draft.shape;
    type->array = piece_stepped(piece_share(&type->shape), type->extent);
    type->contiguous = !type->size || (piece_is_run(&type->shape) && type->extent == type->size);
    for (int64_t i = 0; i < recipe->type_count; i++)
        datatype_retain(recipe->types[i]);
    return OK;
}

struct recipe *recipe_new(enum combiner combiner, int64_t number_count, int64_t type_count)
{
    _Static_assert(sizeof(struct datatype *) == sizeof(int64_t), "numbers and types share one array");
    struct recipe *recipe =
        memory_zeroed(sizeof *recipe / sizeof(int64_t) + number_count + type_count, sizeof(int64_t));

    recipe->combiner = combiner;
    recipe->number_count = number_count;
    recipe->type_count = type_count;
    recipe->types = (struct datatype **)(recipe->numbers + number_count);
    return recipe;
}

int datatype_create(struct recipe *recipe, struct datatype **created)
{
    struct datatype built = {0};

    TRY(datatype_build(&built, recipe));
    *created = memory_copy(&built, sizeof built);
    (*created)->object = (struct object){table_add(&datatype_table, *created), .references = 1, .handles = 1};
    return OK;
}

struct datatype *datatype_create_own(struct recipe *recipe, const char *subject)
{
    struct datatype *type;

    if (datatype_create(recipe, &type))
        error_fatal("cannot describe %s: %s", subject, error_explanation());
    type->object.handles = 0;
    type->committed = true;
    return type;
}

OUT_OF_LINE void datatype_destroy(struct datatype *type)
{
    for (int64_t i = 0; i < type->recipe->type_count; i++)
        datatype_release(type->recipe->types[i]);
    table_remove(&datatype_table, type->object.id);
    piece_release(type->shape);
    piece_release(type->array);
    free(type->recipe);
    free(type->name);
    free(type);
}
