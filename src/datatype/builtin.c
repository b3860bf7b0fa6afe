/* The predefined datatypes. They are filled in at start-up from a table that holds no pointer, so that loading the
 * library relocates nothing for them. */
#include "datatype/basic.h"
#include "datatype/op.h"
#include "datatype/recipe.h"

struct description {
    char name[sizeof "MPI_CXX_LONG_DOUBLE_COMPLEX"];
    uint8_t family;
    uint8_t size, alignment, external_size; /* of a basic type */
    uint8_t value, index, index_offset;     /* of a pair */
    bool lower, upper;                      /* which marker it is */
};

#define DESCRIBE_BASIC(name, c_type, family, external) \
    {"MPI_" #name, FAMILY_##family, .size = sizeof(c_type), _Alignof(c_type), external},
#define DESCRIBE_PAIR(name, value_type, c_value, index_type, c_index) \
    {"MPI_" #name, FAMILY_PAIR, .value = TYPE_##value_type, TYPE_##index_type, MAX(sizeof(c_value), _Alignof(c_index))},
#define DESCRIBE_MARKER(name, bound) {"MPI_" #name, FAMILY_OPAQUE, .alignment = 1, .bound = true},

static const struct description descriptions[] = {BUILTIN_BASICS(DESCRIBE_BASIC) BUILTIN_PAIRS(DESCRIBE_PAIR)
                                                      BUILTIN_MARKERS(DESCRIBE_MARKER)};
struct datatype datatype_builtins[BUILTIN_TYPE_END];

struct table datatype_table;
struct datatype *const datatype_byte = &datatype_builtins[TYPE_BYTE],
                       *const datatype_int = &datatype_builtins[TYPE_INT],
                       *const datatype_int64 = &datatype_builtins[TYPE_INT64_T];

void datatype_build_basic(struct datatype *type, int64_t size, int alignment)
{
    type->contiguous = true;
    type->size = type->extent = type->true_extent = size;
    type->alignment = alignment;
    type->elements = size > 0;
    type->shape = type->array = (struct piece){.count = size > 0, .stride = size, .bytes = size};
}

static void basic_build(struct datatype *type, const struct description *basic)
{
    datatype_build_basic(type, basic->size, basic->alignment);
    type->external_size = basic->external_size;
    type->lb_marked = basic->lower;
    type->ub_marked = basic->upper;
}

static void pair_build(struct datatype *type, const struct description *pair)
{
    const int64_t numbers[] = {2, 1, 1, 0, pair->index_offset};
    struct recipe *recipe = recipe_new(COMBINER_STRUCT, COUNT_OF(numbers), 2);

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        recipe->numbers[i] = numbers[i];
    recipe->types[0] = &datatype_builtins[pair->value];
    recipe->types[1] = &datatype_builtins[pair->index];
    datatype_build(type, recipe);
}

void datatype_open(void)
{
    if (datatype_table.size)
        return;
    for (int id = 0; id < BUILTIN_TYPE_END; id++) {
        struct datatype *type = &datatype_builtins[id];

        (descriptions[id].family == FAMILY_PAIR ? pair_build : basic_build)(type, &descriptions[id]);
        type->object = (struct object){table_add(&datatype_table, type), .references = 1, .handles = 1};
        type->committed = type->predefined = true;
        type->uniform = type;
    }
    op_open();
}

const char *datatype_name(const struct datatype *type)
{
    if (type->name)
        return type->name;
    return datatype_is_builtin(type) ? descriptions[type->object.id].name : "";
}

enum family builtin_family(const struct datatype *builtin)
{
    return descriptions[builtin->object.id].family;
}
