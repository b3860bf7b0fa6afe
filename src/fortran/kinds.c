#include "base/error.h"
#include "fortran/descriptor.h"

_Atomic uint64_t suspect_types[SUSPECT_SLOTS];

/* The datatypes whose variables some flag widens or narrows. */
struct sized_type {
    MPI_Datatype handle;
    const char *name;
    int class, kind;
};

#define SIZED(name, class, kind) \
    { \
        name, #name, CLASS_##class, kind \
    }

static const struct sized_type sized_types[] = {
    SIZED(MPI_INTEGER, INTEGER, 4),
    SIZED(MPI_2INTEGER, INTEGER, 4),
    SIZED(MPI_INTEGER4, INTEGER, 4),
    SIZED(MPI_LOGICAL, LOGICAL, 4),
    SIZED(MPI_REAL, REAL, 4),
    SIZED(MPI_2REAL, REAL, 4),
    SIZED(MPI_REAL4, REAL, 4),
    SIZED(MPI_COMPLEX, REAL, 4),
    SIZED(MPI_COMPLEX8, REAL, 4),
    SIZED(MPI_DOUBLE_PRECISION, REAL, 8),
    SIZED(MPI_2DOUBLE_PRECISION, REAL, 8),
    SIZED(MPI_REAL8, REAL, 8),
    SIZED(MPI_DOUBLE_COMPLEX, REAL, 8),
    SIZED(MPI_COMPLEX16, REAL, 8),
};

static const struct sized_type *sized_type_find(MPI_Datatype basic)
{
    for (size_t i = 0; i < COUNT_OF(sized_types); i++)
        if (sized_types[i].handle == basic)
            return &sized_types[i];
    return NULL;
}

static uint64_t misfits(const struct sized_type *sized)
{
    static const int real_kinds[] = {4, 8, 10, 16};
    uint64_t types = 0;

    if (sized->class != CLASS_REAL)
        return TYPE_BIT(TYPE_CODE(sized->class, 8));
    for (size_t i = 0; i < COUNT_OF(real_kinds); i++)
        if (real_kinds[i] != sized->kind)
            types |= TYPE_BIT(TYPE_CODE(CLASS_REAL, real_kinds[i])) | TYPE_BIT(TYPE_CODE(CLASS_COMPLEX, real_kinds[i]));
    return types;
}

void kind_note_datatype(int datatype)
{
    const struct sized_type *sized = sized_type_find(godwit_basic_type(PMPI_Type_f2c(datatype)));

    if (sized)
        suspect_types[SUSPECT_SLOT(datatype)] |= misfits(sized);
}

void kinds_open(bool suspects_all)
{
    for (size_t i = 0; i < SUSPECT_SLOTS; i++)
        suspect_types[i] = suspects_all ? UINT64_MAX : TYPE_BIT(TYPE_UNKNOWN);
    for (size_t i = 0; i < COUNT_OF(sized_types); i++)
        suspect_types[SUSPECT_SLOT(C2F(Type, sized_types[i].handle))] |= misfits(&sized_types[i]);
}

/* Old programs name another type on purpose, and then their count allows for it. */
static bool is_deliberate(const struct c_descriptor *buffer, int64_t bytes, int64_t used, int kind, bool is_large_call)
{
    int own_kind = KIND_OF(buffer->type);
    bool is_any_size = buffer->rank && bytes <= (int64_t)buffer->element_bytes; /* declared (*) or (1) */

    if (own_kind < kind)
        return is_any_size || used <= bytes;
    /* With 8-byte default integers, only the large-count calls compile. */
    if (CLASS_OF(buffer->type) <= CLASS_LOGICAL && !is_large_call && (is_any_size || used <= own_kind))
        return true;
    return buffer->rank && !is_any_size && used > bytes / own_kind * kind;
}

int kind_check(const struct c_descriptor *buffer, int64_t bytes, struct footprint used, bool is_large_call)
{
    static const char *const classes[] = {
        [CLASS_INTEGER] = "INTEGER", [CLASS_LOGICAL] = "LOGICAL", [CLASS_REAL] = "REAL", [CLASS_COMPLEX] = "COMPLEX"};
    const struct sized_type *sized = sized_type_find(used.basic);

    if (!sized || !(misfits(sized) & TYPE_BIT(buffer->type)) ||
        is_deliberate(buffer, bytes, used.high, sized->kind, is_large_call))
        return OK;
    return FAIL(ERR_TYPE,
                "the buffer is %s(%d), but %s is of kind %d, also under flags such as -fdefault-%s-8. Use the datatype "
                "of the buffer's size, as MPI_Type_match_size gives it.",
                classes[CLASS_OF(buffer->type)], KIND_OF(buffer->type), sized->name, sized->kind,
                sized->class == CLASS_REAL ? "real" : "integer");
}

/* For a CLASS variable gfortran gives the size of its own record of the variable, and for a scalar its address too. */
int kind_check_polymorphism(const struct c_descriptor *buffer)
{
    size_t data =
        buffer->rank ? sizeof(struct gfortran_descriptor) + buffer->rank * sizeof *buffer->dimensions : sizeof(void *);

    if (buffer->type == TYPE_UNKNOWN &&
        (buffer->element_bytes == data + sizeof(void *) || buffer->element_bytes == data + 2 * sizeof(void *)))
        return FAIL(ERR_BUFFER,
                    "gfortran cannot describe a polymorphic buffer. Pass it inside SELECT TYPE, under TYPE IS.");
    return OK;
}
