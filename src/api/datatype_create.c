/* Datatype constructors, and their inverse. A constructor's arguments, in order, are the numbers of its recipe, and
 * decoding deals those out again. */
#include "api/attribute.h"
#include "api/datatype.h"
#include "datatype/recipe.h"

#include <float.h>
#include <stdlib.h>

#define COMBINER_CONSTANT(name) MPI_COMBINER_##name,
static const int combiners[] = {COMBINERS(COMBINER_CONSTANT)};
static const int orders[] = {[ORDER_C] = MPI_ORDER_C, [ORDER_FORTRAN] = MPI_ORDER_FORTRAN};
static const int distributions[] = {
    [DISTRIBUTE_NONE] = MPI_DISTRIBUTE_NONE,
    [DISTRIBUTE_BLOCK] = MPI_DISTRIBUTE_BLOCK,
    [DISTRIBUTE_CYCLIC] = MPI_DISTRIBUTE_CYCLIC,
};

struct argument {
    const char *name; /* NULL ends a list of them */
    struct numbers values;
    int64_t length;
};

/* clang-format off */
#define ONE(value) {#value, {&(int64_t){value}, true}, 1}
#define MANY(values, length) {#values, values, length}
#define INTS(values, length) {#values, {values, false}, length}
#define ARGUMENTS(...) ((const struct argument[]){__VA_ARGS__, {0}})
/* clang-format on */

/* The values in a recipe that stand for constants of the ABI. */
enum constant { CONSTANT_NONE, CONSTANT_ORDER, CONSTANT_DISTRIBUTION, CONSTANT_BLOCK };

static enum constant constant_at(const struct recipe *recipe, int64_t index)
{
    if (recipe->combiner != COMBINER_SUBARRAY && recipe->combiner != COMBINER_DARRAY)
        return CONSTANT_NONE;
    if (index == recipe->number_count - 1)
        return CONSTANT_ORDER;
    if (recipe->combiner == COMBINER_SUBARRAY || index < 3)
        return CONSTANT_NONE;

    int64_t array = (index - 3) / recipe->numbers[2];

    return array == 1 ? CONSTANT_DISTRIBUTION : array == 2 ? CONSTANT_BLOCK : CONSTANT_NONE;
}

static bool replace_by_index(int64_t *value, const int *constants, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (constants[i] == *value) {
            *value = (int64_t)i;
            return true;
        }
    return false;
}

static int number_import(enum constant constant, int64_t *value)
{
    if (constant == CONSTANT_ORDER && !replace_by_index(value, orders, COUNT_OF(orders)))
        return FAIL(ERR_ARG, "%d is not an order. Use MPI_ORDER_C or MPI_ORDER_FORTRAN.", (int)*value);
    if (constant == CONSTANT_DISTRIBUTION && !replace_by_index(value, distributions, COUNT_OF(distributions)))
        return FAIL(ERR_ARG, "%d is not a distribution. Use MPI_DISTRIBUTE_BLOCK, _CYCLIC or _NONE.", (int)*value);
    if (constant == CONSTANT_BLOCK && *value == MPI_DISTRIBUTE_DFLT_DARG)
        *value = DISTRIBUTE_DEFAULT;
    return OK;
}

static int64_t number_export(enum constant constant, int64_t value)
{
    if (constant == CONSTANT_ORDER)
        return orders[value];
    if (constant == CONSTANT_DISTRIBUTION)
        return distributions[value];
    return constant == CONSTANT_BLOCK && value == DISTRIBUTE_DEFAULT ? MPI_DISTRIBUTE_DFLT_DARG : value;
}

static int recipe_fill(struct recipe *recipe, const struct argument *arguments, const MPI_Datatype *oldtypes)
{
    int64_t at = 0;

    for (const struct argument *argument = arguments; argument->name; argument++)
        for (int64_t i = 0; i < argument->length; i++, at++) {
            recipe->numbers[at] = numbers_at(argument->values, i);
            TRY(number_import(constant_at(recipe, at), &recipe->numbers[at]));
        }
    for (int64_t i = 0; i < recipe->type_count; i++)
        TRY(arg_datatype(oldtypes[i], &recipe->types[i]));
    return OK;
}

static int construct(enum combiner combiner, bool large, const struct argument *arguments, const MPI_Datatype *oldtypes,
                     MPI_Datatype *newtype)
{
    int64_t number_count = 0, type_count = combiner == COMBINER_STRUCT ? numbers_at(arguments[0].values, 0) : 1;
    struct datatype *type;

    for (const struct argument *argument = arguments; argument->name; argument++) {
        TRY(arg_count(argument->length));
        TRY(arg_array(argument->values.values, argument->length, argument->name));
        if (argument->length > INT64_MAX / 64)
            return FAIL(ERR_COUNT, "no array has %lld entries. Check the count.", (long long)argument->length);
        number_count += argument->length;
    }
    TRY(arg_array(oldtypes, type_count, "types"));

    struct recipe *recipe = recipe_new(combiner, number_count, type_count);
    int failure = recipe_fill(recipe, arguments, oldtypes);

    if (failure) {
        free(recipe);
        return failure;
    }
    recipe->large = large;
    TRY(datatype_create(recipe, &type));
    *newtype = abi_datatype_handle(type->object.id);
    return OK;
}

int api_type_contiguous(MPI_Count count, MPI_Datatype oldtype, MPI_Datatype *newtype, bool large)
{
    return construct(COMBINER_CONTIGUOUS, large, ARGUMENTS(ONE(count)), &oldtype, newtype);
}

int api_type_vector(MPI_Count count, MPI_Count length, MPI_Count stride, MPI_Datatype oldtype, MPI_Datatype *newtype,
                    bool large)
{
    return construct(COMBINER_VECTOR, large, ARGUMENTS(ONE(count), ONE(length), ONE(stride)), &oldtype, newtype);
}

int api_type_create_hvector(MPI_Count count, MPI_Count length, MPI_Count stride, MPI_Datatype oldtype,
                            MPI_Datatype *newtype, bool large)
{
    return construct(COMBINER_HVECTOR, large, ARGUMENTS(ONE(count), ONE(length), ONE(stride)), &oldtype, newtype);
}

#define BLOCKS ARGUMENTS(ONE(count), MANY(blocklengths, count), MANY(displacements, count))
#define EQUAL_BLOCKS ARGUMENTS(ONE(count), ONE(blocklength), MANY(displacements, count))

int api_type_indexed(MPI_Count count, struct numbers blocklengths, struct numbers displacements, MPI_Datatype oldtype,
                     MPI_Datatype *newtype, bool large)
{
    return construct(COMBINER_INDEXED, large, BLOCKS, &oldtype, newtype);
}

int api_type_create_hindexed(MPI_Count count, struct numbers blocklengths, struct numbers displacements,
                             MPI_Datatype oldtype, MPI_Datatype *newtype, bool large)
{
    return construct(COMBINER_HINDEXED, large, BLOCKS, &oldtype, newtype);
}

int api_type_create_struct(MPI_Count count, struct numbers blocklengths, struct numbers displacements,
                           const MPI_Datatype types[], MPI_Datatype *newtype, bool large)
{
    return construct(COMBINER_STRUCT, large, BLOCKS, types, newtype);
}

int api_type_create_indexed_block(MPI_Count count, MPI_Count blocklength, struct numbers displacements,
                                  MPI_Datatype oldtype, MPI_Datatype *newtype, bool large)
{
    return construct(COMBINER_INDEXED_BLOCK, large, EQUAL_BLOCKS, &oldtype, newtype);
}

int api_type_create_hindexed_block(MPI_Count count, MPI_Count blocklength, struct numbers displacements,
                                   MPI_Datatype oldtype, MPI_Datatype *newtype, bool large)
{
    return construct(COMBINER_HINDEXED_BLOCK, large, EQUAL_BLOCKS, &oldtype, newtype);
}

static int arg_dimensions(int ndims)
{
    return ndims > 0 ? OK : FAIL(ERR_ARG, "the array has %d dimensions. Give it at least one.", ndims);
}

int api_type_create_subarray(int ndims, struct numbers sizes, struct numbers subsizes, struct numbers starts, int order,
                             MPI_Datatype oldtype, MPI_Datatype *newtype, bool large)
{
    TRY(arg_dimensions(ndims));
    return construct(COMBINER_SUBARRAY, large,
                     ARGUMENTS(ONE(ndims), MANY(sizes, ndims), MANY(subsizes, ndims), MANY(starts, ndims), ONE(order)),
                     &oldtype, newtype);
}

int api_type_create_darray(int size, int rank, int ndims, struct numbers gsizes, const int distribs[],
                           const int dargs[], const int psizes[], int order, MPI_Datatype oldtype,
                           MPI_Datatype *newtype, bool large)
{
    TRY(arg_dimensions(ndims));
    return construct(COMBINER_DARRAY, large,
                     ARGUMENTS(ONE(size), ONE(rank), ONE(ndims), MANY(gsizes, ndims), INTS(distribs, ndims),
                               INTS(dargs, ndims), INTS(psizes, ndims), ONE(order)),
                     &oldtype, newtype);
}

int api_type_create_resized(MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent, MPI_Datatype *newtype, bool large)
{
    return construct(COMBINER_RESIZED, large, ARGUMENTS(ONE(lb), ONE(extent)), &oldtype, newtype);
}

int api_type_dup(MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    TRY(construct(COMBINER_DUP, false, &(struct argument){0}, &oldtype, newtype));

    struct datatype *copy = arg_object(&datatype_table, abi_datatype_id(*newtype)), *old = copy->recipe->types[0];
    int failure = attributes_copy_type(old, copy);

    copy->committed = old->committed;
    if (failure) {
        type_handle_free(copy);
        *newtype = MPI_DATATYPE_NULL;
    }
    return failure;
}

/* These count as predefined, so equal arguments must give the same handle. */
static int construct_f90(enum combiner combiner, const struct argument *arguments, MPI_Datatype basic,
                         MPI_Datatype *newtype)
{
    TRY(construct(combiner, false, arguments, &basic, newtype));

    struct datatype *type = arg_object(&datatype_table, abi_datatype_id(*newtype));
    size_t bytes = type->recipe->number_count * sizeof *type->recipe->numbers;

    for (uint32_t id = BUILTIN_TYPE_END; id < datatype_table.size; id++) {
        const struct datatype *known = table_find(&datatype_table, id);

        if (known && known->predefined && known->recipe->combiner == combiner &&
            memcmp(known->recipe->numbers, type->recipe->numbers, bytes) == 0) {
            *newtype = abi_datatype_handle(id);
            return type_handle_free(type);
        }
    }
    type->predefined = type->committed = true;
    return OK;
}

/* The kinds that gfortran's selected_real_kind chooses among. */
static int construct_f90_real(enum combiner combiner, int p, int r, MPI_Datatype *newtype)
{
    static const struct {
        int precision, range;
        MPI_Datatype real, complex;
    } kinds[] = {
        {6, 37, MPI_REAL4, MPI_COMPLEX8},
        {15, 307, MPI_REAL8, MPI_COMPLEX16},
        {LDBL_DIG, -LDBL_MIN_10_EXP, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
        {33, 4931, MPI_REAL16, MPI_COMPLEX32},
    };

    if (p == MPI_UNDEFINED && r == MPI_UNDEFINED)
        return FAIL(ERR_ARG, "both the precision and the range are MPI_UNDEFINED. Give at least one.");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (p <= kinds[i].precision && r <= kinds[i].range)
            return construct_f90(combiner, ARGUMENTS(ONE(p), ONE(r)),
                                 combiner == COMBINER_F90_REAL ? kinds[i].real : kinds[i].complex, newtype);
    return FAIL(ERR_ARG, "no real kind has precision %d and range %d. Ask for at most 33 and 4931.", p, r);
}

int api_type_create_f90_real(int p, int r, MPI_Datatype *newtype)
{
    return construct_f90_real(COMBINER_F90_REAL, p, r, newtype);
}

int api_type_create_f90_complex(int p, int r, MPI_Datatype *newtype)
{
    return construct_f90_real(COMBINER_F90_COMPLEX, p, r, newtype);
}

int api_type_create_f90_integer(int r, MPI_Datatype *newtype)
{
    static const struct {
        int range;
        MPI_Datatype type;
    } kinds[] = {{2, MPI_INTEGER1}, {4, MPI_INTEGER2}, {9, MPI_INTEGER4}, {18, MPI_INTEGER8}, {38, MPI_INTEGER16}};

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (r <= kinds[i].range)
            return construct_f90(COMBINER_F90_INTEGER, ARGUMENTS(ONE(r)), kinds[i].type, newtype);
    return FAIL(ERR_ARG, "no integer kind has range %d. Ask for at most 38.", r);
}

/* How a recipe's numbers are dealt out. One stretch of them is wide: large counts if a large-count call made the
 * type, else addresses. The rest are integers. */
struct type_envelope {
    int combiner;
    int64_t first_wide, wide;
    int64_t integers, addresses, large_counts, datatypes;
};

static void envelope_find_wide(struct type_envelope *envelope, const struct recipe *recipe)
{
    int64_t first = 0, end = recipe->number_count;

    if (recipe->large && recipe->combiner == COMBINER_SUBARRAY) {
        first = 1;
        end--;
    } else if (recipe->large && recipe->combiner == COMBINER_DARRAY) {
        first = 3;
        end = first + recipe->numbers[2];
    } else if (recipe->large || recipe->combiner == COMBINER_RESIZED) {
        first = 0;
    } else if (recipe->combiner == COMBINER_HVECTOR || recipe->combiner == COMBINER_HINDEXED_BLOCK) {
        first = 2;
    } else if (recipe->combiner == COMBINER_HINDEXED || recipe->combiner == COMBINER_STRUCT) {
        first = 1 + recipe->numbers[0];
    } else {
        first = end;
    }
    envelope->first_wide = first;
    envelope->wide = end - first;
}

static int envelope_of(const struct datatype *type, bool large, struct type_envelope *envelope)
{
    const struct recipe *recipe = type->recipe;

    *envelope = (struct type_envelope){.combiner = MPI_COMBINER_NAMED};
    if (datatype_is_builtin(type))
        return OK;
    if (recipe->large && !large)
        return FAIL(ERR_TYPE, "a large-count constructor made this datatype. Decode it with the _c calls.");
    envelope_find_wide(envelope, recipe);
    envelope->combiner = combiners[recipe->combiner];
    envelope->integers = recipe->number_count - envelope->wide;
    *(recipe->large ? &envelope->large_counts : &envelope->addresses) = envelope->wide;
    envelope->datatypes = type->predefined ? 0 : recipe->type_count;
    return OK;
}

int api_type_get_envelope(struct datatype *type, MPI_Count *num_integers, MPI_Count *num_addresses,
                          MPI_Count *num_large_counts, MPI_Count *num_datatypes, int *combiner, bool large)
{
    struct type_envelope envelope;

    TRY(arg_array(num_large_counts, large, "num_large_counts"));
    TRY(envelope_of(type, large, &envelope));
    *num_integers = envelope.integers;
    *num_addresses = envelope.addresses;
    *num_datatypes = envelope.datatypes;
    *combiner = envelope.combiner;
    if (large)
        *num_large_counts = envelope.large_counts;
    return OK;
}

static int arg_room(const void *array, MPI_Count room, int64_t needed, const char *name)
{
    if (room < needed)
        return FAIL(ERR_ARG, "the array of %s holds %lld entries but needs %lld. Size it with MPI_Type_get_envelope.",
                    name, (long long)room, (long long)needed);
    return arg_array(array, needed, name);
}

int api_type_get_contents(struct datatype *type, MPI_Count max_integers, MPI_Count max_addresses,
                          MPI_Count max_large_counts, MPI_Count max_datatypes, int integers[], MPI_Aint addresses[],
                          MPI_Count large_counts[], MPI_Datatype datatypes[], bool large)
{
    struct type_envelope envelope;

    if (datatype_is_builtin(type))
        return FAIL(ERR_TYPE, "%s is a named datatype and has no contents. Check the combiner first.",
                    datatype_name(type));
    TRY(envelope_of(type, large, &envelope));
    TRY(arg_room(integers, max_integers, envelope.integers, "integers"));
    TRY(arg_room(addresses, max_addresses, envelope.addresses, "addresses"));
    TRY(arg_room(large_counts, max_large_counts, envelope.large_counts, "large_counts"));
    TRY(arg_room(datatypes, max_datatypes, envelope.datatypes, "datatypes"));

    const struct recipe *recipe = type->recipe;

    for (int64_t i = 0; i < recipe->number_count; i++) {
        int64_t value = number_export(constant_at(recipe, i), recipe->numbers[i]);

        if (i < envelope.first_wide || i >= envelope.first_wide + envelope.wide)
            *integers++ = (int)value;
        else if (recipe->large)
            *large_counts++ = value;
        else
            *addresses++ = value;
    }
    for (int64_t i = 0; i < envelope.datatypes; i++)
        datatypes[i] = type_handle_new(recipe->types[i]);
    return OK;
}
