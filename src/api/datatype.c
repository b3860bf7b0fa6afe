/* Datatypes: their life, their measures, and counting what a status holds. */
#include "api/datatype.h"

#include "api/attribute.h"
#include "api/name.h"

int api_type_commit(struct datatype *type)
{
    type->committed = true;
    return OK;
}

int type_handle_free(struct datatype *type)
{
    if (type->predefined)
        return OK;
    if (type->object.handles == 1)
        TRY(attributes_delete_type(type));
    type->object.handles--;
    datatype_release(type);
    return OK;
}

int api_type_free(struct datatype *type)
{
    if (type->predefined)
        return FAIL(ERR_TYPE, "a predefined datatype cannot be freed. Free only those that constructors derive.");
    return type_handle_free(type);
}

int api_type_set_name(struct datatype *type, const char *name)
{
    return name_set(&type->name, name);
}

int api_type_get_name(MPI_Datatype handle, char *name, int *length)
{
    struct datatype *type;

    if (handle == MPI_DATATYPE_NULL)
        return name_get("MPI_DATATYPE_NULL", name, length);
    TRY(arg_datatype(handle, &type));
    return name_get(datatype_name(type), name, length);
}

int api_type_size(struct datatype *type, MPI_Count *size)
{
    *size = type->size;
    return OK;
}

int api_type_get_extent(struct datatype *type, MPI_Count *lb, MPI_Count *extent)
{
    *lb = type->lb;
    *extent = type->extent;
    return OK;
}

int api_type_get_true_extent(struct datatype *type, MPI_Count *lb, MPI_Count *extent)
{
    *lb = type->true_lb;
    *extent = type->true_extent;
    return OK;
}

int api_type_match_size(int typeclass, int size, MPI_Datatype *handle)
{
    static const struct {
        int typeclass, least_size;
        MPI_Datatype by_doublings[6]; /* ends with a zero */
    } classes[] = {
        {MPI_TYPECLASS_INTEGER, 1, {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16}},
        {MPI_TYPECLASS_REAL, 2, {MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16}},
        {MPI_TYPECLASS_COMPLEX, 4, {MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32}},
    };

    for (size_t i = 0; i < COUNT_OF(classes); i++)
        for (size_t doublings = 0; classes[i].by_doublings[doublings]; doublings++)
            if (classes[i].typeclass == typeclass && classes[i].least_size << doublings == size) {
                *handle = classes[i].by_doublings[doublings];
                return OK;
            }
    return FAIL(ERR_ARG,
                "no datatype of class %d has %d bytes. Pass MPI_TYPECLASS_INTEGER, _REAL or _COMPLEX and the size of "
                "a Fortran kind.",
                typeclass, size);
}

int api_type_get_value_index(struct datatype *value, struct datatype *index, MPI_Datatype *pair)
{
#define PAIR_IDS(name, value, c_value, index, c_index) {TYPE_##name, TYPE_##value, TYPE_##index},
    static const struct {
        uint8_t pair, value, index;
    } pairs[] = {BUILTIN_PAIRS(PAIR_IDS)};

    *pair = MPI_DATATYPE_NULL;
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (pairs[i].value == value->object.id && pairs[i].index == index->object.id)
            *pair = abi_datatype_handle(pairs[i].pair);
    return OK;
}

int api_get_address(const void *location, MPI_Aint *address)
{
    *address = (MPI_Aint)location;
    return OK;
}

int api_get_count(const MPI_Status *status, struct datatype *type, MPI_Count *count)
{
    TRY(arg_status(status));

    int64_t bytes = abi_status_bytes(status);

    *count = !bytes ? 0 : !type->size || bytes % type->size ? MPI_UNDEFINED : bytes / type->size;
    return OK;
}

int api_get_elements(const MPI_Status *status, struct datatype *type, MPI_Count *count)
{
    TRY(arg_status(status));

    int64_t elements = datatype_elements_in(type, abi_status_bytes(status));

    *count = elements < 0 ? MPI_UNDEFINED : elements;
    return OK;
}

int api_status_set_elements(MPI_Status *status, struct datatype *type, MPI_Count count)
{
    TRY(arg_status(status));
    TRY(arg_count(count));

    int64_t bytes = datatype_bytes_of(type, count);

    if (bytes < 0)
        return FAIL(ERR_COUNT, "no message of this datatype holds %lld elements. Check the count.", (long long)count);
    abi_status_store(status, bytes, abi_status_cancelled(status));
    return OK;
}
