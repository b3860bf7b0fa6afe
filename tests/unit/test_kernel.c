/* Every kernel, for each instruction set, against one element at a time in the widest arithmetic. */
#include "../random.h"
#include "datatype/basic.h"
#include "datatype/kernel.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { MOST_COUNT = 100, WIDEST = 32, ROOM = MOST_COUNT * WIDEST + 2 * WIDEST };

typedef unsigned __int128 wide;

static uint64_t seed;

static const struct datatype *builtin(int id)
{
    return table_find(&datatype_table, id);
}

/* One number in memory: an element, half of a complex one, or a field of a pair. */
struct field {
    enum family family;
    size_t offset, width;
};

static int fields_of(const struct datatype *type, struct field fields[2])
{
#define PAIR_PARTS(name, value, c_value, index, c_index) [TYPE_##name] = {TYPE_##value, TYPE_##index},
    static const int parts[][2] = {BUILTIN_PAIRS(PAIR_PARTS)};
    enum family family = builtin_family(type);
    int count = family == FAMILY_COMPLEX || family == FAMILY_LONG_COMPLEX || family == FAMILY_PAIR ? 2 : 1;

    for (int i = 0; i < count; i++) {
        const struct datatype *part = family == FAMILY_PAIR ? builtin(parts[type->object.id][i]) : NULL;

        fields[i].family = family == FAMILY_COMPLEX ? FAMILY_REAL : family;
        fields[i].family = family == FAMILY_LONG_COMPLEX ? FAMILY_LONG_REAL : fields[i].family;
        fields[i].family = part ? builtin_family(part) : fields[i].family;
        fields[i].width = part ? part->size : type->size / count;
        fields[i].offset = i ? fields[0].width : 0;
    }
    return count;
}

static bool is_real(struct field field)
{
    return field.family == FAMILY_REAL || field.family == FAMILY_LONG_REAL;
}

#ifdef __FLT16_MAX__
#define HALF(X) X(FAMILY_REAL, _Float16)
#else
#define HALF(X)
#endif
#define REALS(X) \
    HALF(X) X(FAMILY_REAL, float) X(FAMILY_REAL, double) X(FAMILY_REAL, quad) X(FAMILY_LONG_REAL, long double)
#define INTEGERS(X) X(int8_t) X(int16_t) X(int32_t) X(int64_t) X(__int128)

/* Extended as a signed number: that keeps the order of unsigned ones too, when compared as unsigned. */
static __int128 integer_load(struct field field, const uint8_t *element)
{
#define LOAD_INTEGER(type) \
    if (field.width == sizeof(type)) \
        return *(type *)memcpy(&(type){0}, element + field.offset, sizeof(type));
    INTEGERS(LOAD_INTEGER)
    abort();
}

static void integer_store(struct field field, uint8_t *element, wide value)
{
#define STORE_INTEGER(type) \
    if (field.width == sizeof(type)) \
        memcpy(element + field.offset, &(type){(type)value}, sizeof(type));
    INTEGERS(STORE_INTEGER)
}

static quad number_load(struct field field, const uint8_t *element)
{
#define LOAD_REAL(kind, type) \
    if (field.family == (kind) && field.width == sizeof(type)) \
        return *(type *)memcpy(&(type){0}, element + field.offset, sizeof(type));
    REALS(LOAD_REAL)
    return (quad)integer_load(field, element);
}

static void number_store(struct field field, uint8_t *element, quad value)
{
#define STORE_REAL(kind, type) \
    if (field.family == (kind) && field.width == sizeof(type)) \
        memcpy(element + field.offset, &(type){(type)value}, sizeof(type));
    REALS(STORE_REAL)
    if (!is_real(field))
        integer_store(field, element, (wide)(__int128)value);
}

static wide integer_combine(enum builtin_op op, bool is_signed, wide a, wide b)
{
    bool less = is_signed ? (__int128)a < (__int128)b : a < b;
    const wide results[] = {
        [OP_SUM] = a + b, [OP_PROD] = a * b, [OP_MIN] = less ? a : b, [OP_MAX] = less ? b : a, [OP_BAND] = a & b,
        [OP_BOR] = a | b, [OP_BXOR] = a ^ b, [OP_LAND] = a && b,      [OP_LOR] = a || b,       [OP_LXOR] = !a != !b,
    };

    return results[op];
}

static void element_combine(enum builtin_op op, const struct field *fields, int count, const uint8_t *left,
                            const uint8_t *right, uint8_t *out)
{
    if (count == 1 && !is_real(*fields)) {
        integer_store(*fields, out,
                      integer_combine(op, fields->family == FAMILY_SIGNED, integer_load(*fields, left),
                                      integer_load(*fields, right)));
        return;
    }

    quad a = number_load(fields[0], left), a2 = count > 1 ? number_load(fields[1], left) : 0;
    quad b = number_load(fields[0], right), b2 = count > 1 ? number_load(fields[1], right) : 0;
    quad best = op == OP_MIN || op == OP_MINLOC ? MIN(a, b) : MAX(a, b);
    quad index = a == b ? MIN(a2, b2) : a == best ? a2 : b2;

    number_store(fields[0], out, op == OP_SUM ? a + b : op == OP_PROD ? a * b - a2 * b2 : best);
    if (count > 1)
        number_store(fields[1], out, op == OP_SUM ? a2 + b2 : op == OP_PROD ? a * b2 + a2 * b : index);
}

/* Integers take any bits, and are often zero. Other numbers are small, so that results are exact and pairs tie. */
static void element_invent(const struct field *fields, int count, uint8_t *element)
{
    for (int i = 0; i < count; i++)
        if (count > 1 || is_real(fields[i]))
            number_store(fields[i], element, random_below(&seed, 9) - 4);
        else
            integer_store(fields[i], element,
                          random_below(&seed, 3) ? (wide)random_next(&seed) << 64 | random_next(&seed) : 0);
}

static void check_kernel(op_kernel *kernel, enum builtin_op op, const struct datatype *type, size_t count)
{
    static uint8_t rooms[3][ROOM], wanted[ROOM];
    uint8_t *left = rooms[0] + random_below(&seed, WIDEST), *right = rooms[1] + random_below(&seed, WIDEST);
    uint8_t *outs[] = {left, right, rooms[2] + random_below(&seed, WIDEST)}, *out = outs[random_below(&seed, 3)];
    struct field fields[2];
    int field_count = fields_of(type, fields);
    size_t bytes = count * type->size;

    for (size_t at = 0; at < bytes; at += type->size) {
        element_invent(fields, field_count, left + at);
        element_invent(fields, field_count, right + at);
        element_combine(op, fields, field_count, left + at, right + at, wanted + at);
    }
    out[bytes] = 0xee;
    kernel(left, right, out, count);
    assert_int_equal(out[bytes], 0xee);
    for (size_t at = 0; at < bytes; at += type->size)
        for (const struct field *field = fields; field < fields + field_count; field++)
            if (is_real(*field) ? number_load(*field, out + at) != number_load(*field, wanted + at)
                                : integer_load(*field, out + at) != integer_load(*field, wanted + at))
                fail_msg("operator %d on %s, at byte %zu of %zu", op, datatype_name(type), at, bytes);
}

static bool is_defined(enum builtin_op op, const struct datatype *type)
{
    enum family family = builtin_family(type);
    bool integer = family == FAMILY_SIGNED || family == FAMILY_UNSIGNED;
    bool real = family == FAMILY_REAL || family == FAMILY_LONG_REAL;

#ifndef __FLT16_MAX__
    if (type->object.id == TYPE_FLOAT16 || type->object.id == TYPE_REAL2 || type->object.id == TYPE_COMPLEX4)
        return false;
#endif
    if (op == OP_SUM || op == OP_PROD)
        return integer || real || family == FAMILY_COMPLEX || family == FAMILY_LONG_COMPLEX;
    if (op == OP_MIN || op == OP_MAX)
        return integer || real;
    if (op == OP_BAND || op == OP_BOR || op == OP_BXOR)
        return integer || family == FAMILY_BITS;
    if (op == OP_LAND || op == OP_LOR || op == OP_LXOR)
        return integer || family == FAMILY_LOGICAL;
    return (op == OP_MINLOC || op == OP_MAXLOC) && family == FAMILY_PAIR;
}

static void kernels_match_scalar_arithmetic(void **state)
{
    (void)state;
    for (int id = 0; id < BUILTIN_TYPE_END; id++)
        for (enum builtin_op op = 0; op < BUILTIN_OP_END; op++)
            for (enum instruction_set set = 0; set <= instruction_set_best(); set++) {
                op_kernel *kernel = kernel_find(op, builtin(id), set);
                size_t counts[] = {0, 1, 64, random_below(&seed, 32), 65 + random_below(&seed, MOST_COUNT - 65)};

                assert_int_equal(kernel != NULL, is_defined(op, builtin(id)));
                for (size_t i = 0; kernel && i < COUNT_OF(counts); i++)
                    check_kernel(kernel, op, builtin(id), counts[i]);
            }
}

/* Inexact values, so that a fused or reordered operation would show. */
static void bits_do_not_depend_on_how_work_is_cut(void **state)
{
    static const int ids[] = {TYPE_DOUBLE, TYPE_C_DOUBLE_COMPLEX};
    double left[MOST_COUNT], right[MOST_COUNT], whole[MOST_COUNT], cut[MOST_COUNT];

    (void)state;
    for (int i = 0; i < MOST_COUNT; i++) {
        left[i] = i % 7 ? random_below(&seed, 1000) / 7.0 : i % 2 ? -0.0 : __builtin_nan("");
        right[i] = i % 7 ? random_below(&seed, 1000) / -3.0 : 0.0;
    }
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        for (enum builtin_op op = OP_SUM; op <= OP_MAX && is_defined(op, builtin(ids[i])); op++) {
            const struct datatype *type = builtin(ids[i]);
            size_t step = type->size / sizeof(double);

            kernel_find(op, type, instruction_set_best())(left, right, whole, MOST_COUNT / step);
            for (size_t at = 0; at < MOST_COUNT; at += step)
                kernel_find(op, type, INSTRUCTIONS_BASELINE)(left + at, right + at, cut + at, 1);
            assert_memory_equal(whole, cut, sizeof whole);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_match_scalar_arithmetic),
        cmocka_unit_test(bits_do_not_depend_on_how_work_is_cut),
    };

    seed = random_seed(1);
    datatype_open();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
