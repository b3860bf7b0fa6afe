/* Random nested datatypes against a model that spells out the standard's type map, entry by entry. */
#include "../random.h"
#include "base/error.h"
#include "base/memory.h"
#include "datatype/buffer.h"
#include "datatype/recipe.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { ROUNDS = 6000, ENTRY_LIMIT = 1500, SPAN_LIMIT = 1 << 16, MOST_BLOCKS = 40, GAP = 0xee };

struct entry {
    int64_t at;
    const struct datatype *basic;
};

struct model {
    struct datatype *type; /* the real one */
    struct entry *entries;
    int count;
    bool marked, askew;
    int alignment;
    int64_t lb, ub, true_lb, true_ub, size;
    int64_t padded_ub; /* the highest of the parts' upper bounds */
};

static uint64_t seed;

static int between(int least, int most)
{
    return least + random_below(&seed, most - least + 1);
}

static struct datatype *builtin(enum builtin_type id)
{
    return datatype_table.items[id];
}

static struct recipe *recipe_of(enum combiner combiner, const int64_t *numbers, size_t count, struct datatype *old)
{
    int64_t types = combiner == COMBINER_STRUCT ? numbers[0] : 1;
    struct recipe *recipe = recipe_new(combiner, (int64_t)count, types);

    memcpy(recipe->numbers, numbers, count * sizeof *numbers);
    for (int64_t i = 0; i < types; i++)
        recipe->types[i] = old;
    return recipe;
}

#define RECIPE(combiner, old, ...) \
    recipe_of(COMBINER_##combiner, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})), old)

static struct datatype *made(struct recipe *recipe)
{
    struct datatype *type = NULL;

    assert_int_equal(datatype_create(recipe, &type), OK);
    return type;
}

static int64_t extent_of(const struct model *model)
{
    return model->ub - model->lb;
}

static void model_mark(struct model *model, int64_t lb, int64_t ub)
{
    model->marked = true;
    model->lb = lb;
    model->ub = ub;
}

/* Appends `length` consecutive copies of another type map. */
static void model_place(struct model *model, const struct model *old, int64_t at, int64_t length)
{
    model->entries = memory_resize(model->entries, model->count + length * old->count, sizeof *model->entries);
    for (; length > 0; length--, at += extent_of(old)) {
        if (old->count) {
            model->padded_ub = model->count ? MAX(model->padded_ub, at + old->ub) : at + old->ub;
            model->askew |= old->askew || at % old->alignment;
        }
        for (int i = 0; i < old->count; i++)
            model->entries[model->count++] = (struct entry){at + old->entries[i].at, old->entries[i].basic};
        if (old->marked && model->marked)
            model_mark(model, MIN(model->lb, at + old->lb), MAX(model->ub, at + old->ub));
        else if (old->marked)
            model_mark(model, at + old->lb, at + old->ub);
    }
}

static void model_measure(struct model *model)
{
    model->alignment = 1;
    for (int i = 0; i < model->count; i++) {
        struct entry entry = model->entries[i];
        int64_t end = entry.at + entry.basic->size;

        model->true_lb = i ? MIN(model->true_lb, entry.at) : entry.at;
        model->true_ub = i ? MAX(model->true_ub, end) : end;
        model->size += entry.basic->size;
        model->alignment = MAX(model->alignment, entry.basic->alignment);
    }
    if (!model->marked) {
        int64_t end = model->askew ? model->padded_ub : model->true_ub;

        model->lb = model->true_lb;
        model->ub = model->lb + (int64_t)round_up(end - model->lb, model->alignment);
    }
}

static void model_free(struct model model)
{
    datatype_release(model.type);
    free(model.entries);
}

static struct model model_builtin(void)
{
    static const enum builtin_type ids[] = {TYPE_CHAR,        TYPE_SHORT,     TYPE_INT,       TYPE_DOUBLE,
                                            TYPE_DOUBLE,      TYPE_COMPLEX16, TYPE_SHORT_INT, TYPE_DOUBLE_INT,
                                            TYPE_LONG_DOUBLE, TYPE_COMPLEX32};
    enum builtin_type id = ids[random_below(&seed, COUNT_OF(ids))];
    struct entry entries[2] = {{0, builtin(id)}};
    struct model model = {.type = builtin(id), .count = 1};

    if (id == TYPE_SHORT_INT || id == TYPE_DOUBLE_INT) {
        entries[0].basic = builtin(id == TYPE_SHORT_INT ? TYPE_SHORT : TYPE_DOUBLE);
        entries[model.count++] = (struct entry){id == TYPE_SHORT_INT ? 4 : 8, builtin(TYPE_INT)};
    }
    model.entries = memory_copy(entries, sizeof entries);
    datatype_retain(model.type);
    model_measure(&model);
    return model;
}

/* Mostly small, sometimes zero, sometimes enough to fill the unrolled loops. */
static int random_count(void)
{
    return between(0, 7) ? between(between(0, 5) > 0, 4) : between(5, MOST_BLOCKS);
}

static struct recipe *random_vector(struct model *model, const struct model *old, enum combiner combiner)
{
    int64_t count = random_count(), length = between(0, 9) ? between(1, 3) : between(0, 9);
    int64_t unit = combiner == COMBINER_VECTOR ? extent_of(old) : 1;
    int64_t stride = combiner == COMBINER_VECTOR ? between(-4, 6) : length * extent_of(old) + between(-2, 9);

    for (int64_t i = 0; i < count; i++)
        model_place(model, old, i * stride * unit, length);
    return recipe_of(combiner, (int64_t[]){count, length, stride}, 3, old->type);
}

/* Blocks are often evenly spaced or adjacent, or nearly so, which is where layouts are simplified. */
static struct recipe *random_blocks(struct model *model, const struct model *olds, enum combiner combiner)
{
    bool one_length = combiner == COMBINER_INDEXED_BLOCK || combiner == COMBINER_HINDEXED_BLOCK;
    bool in_extents = combiner == COMBINER_INDEXED || combiner == COMBINER_INDEXED_BLOCK;
    int count = random_count(), lengths = one_length ? 1 : count, disorder = between(0, 3), usual = between(1, 2);
    struct recipe *recipe = recipe_new(combiner, 1 + lengths + count, combiner == COMBINER_STRUCT ? count : 1);
    int64_t at = between(-3, 3), gap = between(0, 2);

    recipe->numbers[0] = count;
    if (one_length)
        recipe->numbers[1] = usual;
    if (recipe->type_count)
        recipe->types[0] = olds->type;
    for (int i = 0; i < count; i++) {
        const struct model *old = &olds[combiner == COMBINER_STRUCT && disorder ? between(0, 1) : 0];
        int length = !one_length && between(1, 6) <= disorder ? between(0, 4) : usual;

        if (combiner == COMBINER_STRUCT)
            recipe->types[i] = old->type;
        recipe->numbers[1 + (one_length ? 0 : i)] = length;
        recipe->numbers[1 + lengths + i] = at;
        model_place(model, old, in_extents ? at * extent_of(old) : at, length);
        at += length * (in_extents ? 1 : extent_of(old)) + (between(1, 4) <= disorder ? between(-9, 16) : gap);
    }
    return recipe;
}

/* A dimension holds index i if i is in [start, end) and (i / block) % processes == place. */
struct dimension {
    int size, start, end, block, processes, place;
};

static void model_array(struct model *model, const struct model *old, const struct dimension *dimensions, int count,
                        enum array_order order)
{
    int cells = 1;

    for (int i = 0; i < count; i++)
        cells *= dimensions[i].size;
    for (int cell = 0; cell < cells; cell++) {
        bool held = true;

        for (int i = 0, rest = cell; i < count; i++) {
            struct dimension one = dimensions[order == ORDER_FORTRAN ? i : count - 1 - i];
            int index = rest % one.size;

            held &= index >= one.start && index < one.end && index / one.block % one.processes == one.place;
            rest /= one.size;
        }
        model_place(model, old, cell * extent_of(old), held);
    }
    model_mark(model, 0, cells * extent_of(old));
}

static struct recipe *random_subarray(struct model *model, const struct model *old)
{
    int count = between(1, 3), order = between(ORDER_C, ORDER_FORTRAN);
    int64_t numbers[11] = {count};
    struct dimension dimensions[3];

    for (int i = 0; i < count; i++) {
        int size = between(1, 6), start = between(0, size - 1), end = between(start + (between(0, 9) > 0), size);

        dimensions[i] = (struct dimension){size, start, end, 1, 1, 0};
        numbers[1 + i] = size;
        numbers[1 + count + i] = end - start;
        numbers[1 + 2 * count + i] = start;
    }
    numbers[1 + 3 * count] = order;
    model_array(model, old, dimensions, count, order);
    return recipe_of(COMBINER_SUBARRAY, numbers, 2 + 3 * count, old->type);
}

static struct recipe *random_darray(struct model *model, const struct model *old)
{
    int count = between(1, 3), order = between(ORDER_C, ORDER_FORTRAN);
    int64_t numbers[16] = {1, 0, count};
    struct dimension dimensions[3];

    for (int i = 0; i < count; i++) {
        int size = between(1, 30 / count), distribution = between(DISTRIBUTE_NONE, DISTRIBUTE_CYCLIC);
        int processes = distribution == DISTRIBUTE_NONE ? 1 : between(1, 3), place = between(0, processes - 1);
        int extra = between(0, 2), block = extra + (distribution == DISTRIBUTE_CYCLIC ? 1 : (size - 1) / processes + 1);

        dimensions[i] = (struct dimension){size, 0, size, block, processes, place};
        numbers[0] *= processes;
        numbers[1] = numbers[1] * processes + place;
        numbers[3 + i] = size;
        numbers[3 + count + i] = distribution;
        numbers[3 + 2 * count + i] = extra ? block : DISTRIBUTE_DEFAULT;
        numbers[3 + 3 * count + i] = processes;
    }
    numbers[3 + 4 * count] = order;
    model_array(model, old, dimensions, count, order);
    return recipe_of(COMBINER_DARRAY, numbers, 4 + 4 * count, old->type);
}

static struct recipe *random_recipe(struct model *model, const struct model *olds, enum combiner combiner)
{
    int64_t count = random_count(), lb = between(-8, 8), extent = between(0, 1) ? olds->size : between(-24, 72);

    switch (combiner) {
    case COMBINER_DUP:
        model_place(model, olds, 0, 1);
        return recipe_of(combiner, &count, 0, olds->type);
    case COMBINER_CONTIGUOUS:
        model_place(model, olds, 0, count);
        return RECIPE(CONTIGUOUS, olds->type, count);
    case COMBINER_RESIZED:
        model_place(model, olds, 0, 1);
        model_mark(model, lb, lb + extent);
        return RECIPE(RESIZED, olds->type, lb, extent);
    case COMBINER_VECTOR:
    case COMBINER_HVECTOR:
        return random_vector(model, olds, combiner);
    case COMBINER_SUBARRAY:
        return random_subarray(model, olds);
    case COMBINER_DARRAY:
        return random_darray(model, olds);
    default:
        return random_blocks(model, olds, combiner);
    }
}

static struct model model_random(int depth)
{
    if (!depth)
        return model_builtin();

    enum combiner combiner = between(0, 5) ? between(COMBINER_DUP, COMBINER_RESIZED) : COMBINER_STRUCT;
    struct model olds[2] = {model_random(depth - 1), model_random(combiner == COMBINER_STRUCT ? depth / 2 : 0)};
    struct model model = {0};

    model.type = made(random_recipe(&model, olds, combiner));
    model_measure(&model);
    model_free(olds[1]);
    if (model.count > ENTRY_LIMIT || llabs(extent_of(&model)) + model.true_ub - model.true_lb > SPAN_LIMIT) {
        model_free(model);
        return olds[0];
    }
    model_free(olds[0]);
    return model;
}

static void check_measures(const struct model *model)
{
    const struct datatype *type = model->type;
    int64_t bytes = 0;
    bool one_run = true;

    assert_int_equal(type->size, model->size);
    assert_int_equal(type->lb, model->lb);
    assert_int_equal(type->extent, extent_of(model));
    assert_int_equal(type->true_lb, model->true_lb);
    assert_int_equal(type->true_extent, model->true_ub - model->true_lb);
    for (int i = 0; i < model->count; i++) {
        int64_t wholes = between(0, 2), elements = wholes * model->count + i, before = wholes * model->size + bytes;

        assert_int_equal(datatype_elements_in(type, before), elements);
        assert_int_equal(datatype_bytes_of(type, elements), before);
        if (model->entries[i].basic->size > 1)
            assert_int_equal(datatype_elements_in(type, before + 1), -1);
        one_run &= model->entries[i].at == model->true_lb + bytes;
        bytes += model->entries[i].basic->size;
    }
    assert_int_equal(type->contiguous, !model->size || (one_run && extent_of(model) == model->size));
}

static uint8_t *random_bytes(size_t count)
{
    uint8_t *bytes = memory_resize(NULL, count, 1);
    uint64_t bits = 0;

    for (size_t i = 0; i < count; i++, bits >>= 8) {
        bits = i % 8 ? bits : random_next(&seed);
        bytes[i] = (uint8_t)bits;
    }
    return bytes;
}

/* Entries may overlap, so what is unpacked comes from a real buffer: then their order does not matter. */
static void check_packing(const struct model *model)
{
    int count = model->count < 40 && llabs(extent_of(model)) < 500 && between(0, 1) ? between(1, 80) : between(1, 3);
    struct model all = {.marked = true};

    model_place(&all, model, 0, count);
    model_measure(&all);

    size_t span = all.true_ub - all.true_lb, total = all.size, *places = memory_resize(NULL, total, sizeof *places);
    uint8_t *source = random_bytes(span), *target = random_bytes(span), *wanted = memory_copy(target, span);
    uint8_t *packed = memory_resize(NULL, total + 1, 1);
    struct buffer from = {address_add(source, -all.true_lb), count, model->type}, to = from;

    to.base = address_add(target, -all.true_lb);
    for (size_t i = 0, at = 0; at < total; i++)
        for (int64_t byte = 0; byte < all.entries[i].basic->size; byte++)
            places[at++] = all.entries[i].at + byte - all.true_lb;
    for (int round = 0; round < 6; round++) {
        size_t offset = round < 5 ? between(0, (int)total) : 0, left = total - offset;
        size_t bytes = round < 5 ? (size_t)between(0, (int)(round % 2 ? left : MIN(left, 40))) : total;
        size_t wrong = 0;

        packed[bytes] = GAP;
        buffer_pack(from, offset, packed, bytes);
        for (size_t i = 0; i < bytes; i++) {
            wrong += packed[i] != source[places[offset + i]];
            wanted[places[offset + i]] = packed[i];
        }
        assert_int_equal(wrong, 0);
        assert_int_equal(packed[bytes], GAP);
        if (offset == 0 && between(0, 1))
            buffer_copy(to, from, bytes);
        else
            buffer_unpack(to, offset, packed, bytes);
        assert_int_equal(memcmp(target, wanted, span), 0);
    }
    free(all.entries);
    free(places);
    free(source);
    free(target);
    free(wanted);
    free(packed);
}

static void random_types_match_the_model(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        struct model model = model_random(round % 5);

        check_measures(&model);
        check_packing(&model);
        model_free(model);
    }
    assert_int_equal(datatype_table.size - datatype_table.vacant_count, BUILTIN_TYPE_END);
}

static void regular_types_become_one_stride(void **state)
{
    struct datatype *row = made(RECIPE(INDEXED, builtin(TYPE_INT), 4, 1, 1, 2, 2, 0, 1, 5, 10));
    struct datatype *rows = made(RECIPE(HVECTOR, row, 1LL << 40, 1, 60));

    (void)state;
    assert_null(rows->shape.inner);
    assert_int_equal(rows->shape.count, 3LL << 40);
    assert_int_equal(rows->shape.stride, 20);
    assert_int_equal(rows->shape.bytes, 8);
    datatype_release(rows);
    datatype_release(row);
}

/* Each level doubles the type map, whose 2^50 entries all lie in 64 bytes. */
static void nesting_costs_only_its_description(void **state)
{
    enum { LEVELS = 50 };
    struct datatype *type = made(RECIPE(CONTIGUOUS, datatype_byte, 1));
    uint8_t memory[64], got;

    (void)state;
    for (int level = 0; level < LEVELS; level++) {
        struct datatype *old = type;

        type = made(RECIPE(STRUCT, old, 2, 1, 1, 1, 0));
        datatype_release(old);
    }
    for (size_t i = 0; i < sizeof memory; i++)
        memory[i] = (uint8_t)i;
    for (int round = 0; round < 100; round++) {
        size_t offset = random_next(&seed) >> (64 - LEVELS);

        buffer_pack((struct buffer){memory, 1, type}, offset, &got, 1);
        assert_int_equal(got, LEVELS - __builtin_popcountll(offset));
        assert_int_equal(datatype_elements_in(type, (int64_t)offset), offset);
    }
    datatype_release(type);
}

static void the_deepest_type_works_and_a_deeper_one_is_refused(void **state)
{
    static uint8_t memory[2 * DEPTH_LIMIT + 1], packed[DEPTH_LIMIT + 1];
    struct datatype *type = builtin(TYPE_CHAR), *refused;

    (void)state;
    datatype_retain(type);
    for (int level = 1; level <= DEPTH_LIMIT; level++) {
        struct recipe *recipe = RECIPE(STRUCT, type, 2, 1, 1, 0, 2 * level - level % 3 % 2);
        struct datatype *old = type;

        memory[recipe->numbers[4]] = (uint8_t)level;
        recipe->types[1] = datatype_byte;
        type = made(recipe);
        datatype_release(old);
    }
    assert_int_equal(datatype_create(RECIPE(CONTIGUOUS, type, 1), &refused), ERR_TYPE);
    for (int external = 0; external < 2; external++) {
        memset(packed, GAP, sizeof packed);
        if (external)
            buffer_pack_external((struct buffer){memory, 1, type}, packed);
        else
            buffer_pack((struct buffer){memory, 1, type}, 0, packed, sizeof packed);
        for (int level = 0; level <= DEPTH_LIMIT; level++)
            assert_int_equal(packed[level], (uint8_t)level);
    }
    datatype_release(type);
}

static void overflow_is_refused(void **state)
{
    const int64_t huge = 1LL << 62;
    struct datatype *gappy = builtin(TYPE_SHORT_INT), *type;
    struct recipe *recipes[] = {
        RECIPE(CONTIGUOUS, gappy, huge),
        RECIPE(VECTOR, gappy, 2, 1, huge),
        RECIPE(HVECTOR, gappy, huge, 1, 0),
        RECIPE(HVECTOR, gappy, 3, 1, -huge),
        RECIPE(INDEXED_BLOCK, gappy, 1, 1, huge),
        RECIPE(HINDEXED_BLOCK, gappy, 2, 1, -huge, huge),
        RECIPE(HINDEXED_BLOCK, gappy, 2, 1, 0, INT64_MAX - 9),
        RECIPE(RESIZED, gappy, huge, huge),
        RECIPE(SUBARRAY, gappy, 2, 1LL << 31, 1LL << 31, 1, 1, 0, 0, ORDER_C),
        RECIPE(DARRAY, datatype_int, 2, 0, 1, INT64_MAX, DISTRIBUTE_CYCLIC, 5, 2, ORDER_C),
        NULL,
    };

    (void)state;
    for (size_t i = 0; recipes[i]; i++)
        assert_int_equal(datatype_create(recipes[i], &type), ERR_VALUE_TOO_LARGE);

    /* A distance that places nothing does not count. */
    datatype_release(made(RECIPE(VECTOR, gappy, 1, 1, huge)));
    datatype_release(made(RECIPE(INDEXED, gappy, 2, 1, 0, 0, huge)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_types_match_the_model),
        cmocka_unit_test(regular_types_become_one_stride),
        cmocka_unit_test(nesting_costs_only_its_description),
        cmocka_unit_test(the_deepest_type_works_and_a_deeper_one_is_refused),
        cmocka_unit_test(overflow_is_refused),
    };

    seed = random_seed(1);
    datatype_open();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
