/* What the C library knows of Fortran, which is always laid out as gfortran does by default. */
#include "api/language.h"

#include "api/args.h"
#include "api/entry.h"
#include "comm/topology.h"

/* The Fortran library points these at its common blocks as it loads. Without it they equal no status. */
static MPI_Status unused_statuses[2];
EXPORTED MPI_Fint *MPI_F_STATUS_IGNORE = (MPI_Fint *)&unused_statuses[0];
EXPORTED MPI_Fint *MPI_F_STATUSES_IGNORE = (MPI_Fint *)&unused_statuses[1];
EXPORTED MPI_F08_status *MPI_F08_STATUS_IGNORE = &unused_statuses[0], *MPI_F08_STATUSES_IGNORE = &unused_statuses[1];

static _Thread_local enum language announced;
static _Thread_local uintptr_t announced_argument;

void godwit_announce(enum language language, uintptr_t argument)
{
    announced = language;
    announced_argument = argument;
}

enum language language_take(uintptr_t argument)
{
    enum language language = announced;

    if (argument != announced_argument)
        return LANGUAGE_C;
    announced = LANGUAGE_C;
    return language;
}

struct comm_shape godwit_comm_shape(MPI_Comm handle)
{
    struct comm_shape shape = {.rank = MPI_UNDEFINED};

    lock_enter();

    const struct comm *comm = arg_object(&comm_table, abi_comm_id(handle));

    if (comm) {
        shape.rank = comm->team.rank;
        shape.size = comm->team.local.size;
        shape.is_inter = comm->team.inter;
        shape.peers = comm->team.remote.size;
    }
    if (comm && comm->topology) {
        shape.indegree = comm->topology->in.count;
        shape.outdegree = comm->topology->out.count;
    }
    engine_unlock();
    return shape;
}

void *attribute_value_in(enum language language, struct attribute_value *value)
{
    if (language == LANGUAGE_FORTRAN_NARROW)
        return (void *)(intptr_t)value->narrow;
    if (language == LANGUAGE_FORTRAN || value->language == LANGUAGE_C)
        return value->word;
    return value->language == LANGUAGE_FORTRAN ? (void *)&value->word : &value->narrow;
}

/* Where a Fortran procedure finds the value, in the width that it expects. */
static void *reference(struct attribute_value *value)
{
    return value->language == LANGUAGE_FORTRAN ? (void *)&value->word : &value->narrow;
}

int fortran_call_copy(void (*procedure)(void), enum language language, int owner, int keyval, void *extra_state,
                      void *value, void **copy, int *granted)
{
    typedef void copy_procedure(int *, int *, void *, void *, void *, int *, int *);
    struct attribute_value state = attribute_value_from(language, extra_state);
    struct attribute_value in = attribute_value_from(language, value), out = {.language = language};
    int code = MPI_SUCCESS;

    ((copy_procedure *)procedure)(&owner, &keyval, reference(&state), reference(&in), reference(&out), granted, &code);
    *copy = attribute_value_in(language, &out);
    return code;
}

int fortran_call_delete(void (*procedure)(void), enum language language, int owner, int keyval, void *value,
                        void *extra_state)
{
    typedef void delete_procedure(int *, int *, void *, void *, int *);
    struct attribute_value state = attribute_value_from(language, extra_state);
    struct attribute_value in = attribute_value_from(language, value);
    int code = MPI_SUCCESS;

    ((delete_procedure *)procedure)(&owner, &keyval, reference(&in), reference(&state), &code);
    return code;
}

#define SUPPORTED(type) \
    { \
        "mpi_" #type "_supported", "true" \
    }

int api_abi_get_fortran_info(MPI_Info *handle)
{
    /* clang-format off */
    static const char *const entries[][2] = {
        {"mpi_logical_size", "4"}, {"mpi_integer_size", "4"}, {"mpi_real_size", "4"}, {"mpi_double_precision_size", "8"},
        SUPPORTED(logical1), SUPPORTED(logical2), SUPPORTED(logical4), SUPPORTED(logical8), SUPPORTED(logical16),
        SUPPORTED(integer1), SUPPORTED(integer2), SUPPORTED(integer4), SUPPORTED(integer8), SUPPORTED(integer16),
        SUPPORTED(real2), SUPPORTED(real4), SUPPORTED(real8), SUPPORTED(real16),
        SUPPORTED(complex4), SUPPORTED(complex8), SUPPORTED(complex16), SUPPORTED(complex32), SUPPORTED(double_complex),
    };
    /* clang-format on */

    struct info *info = info_give(NULL, handle);

    for (size_t i = 0; i < COUNT_OF(entries); i++)
        info_set(info, entries[i][0], entries[i][1]);
    return OK;
}

/* The standard lets only a library that knows nothing of the compiler be told. */
int api_abi_set_fortran_info(struct info *info)
{
    (void)info;
    return FAIL(ERR_ABI, "the sizes of Fortran's types are set already. Read them with MPI_Abi_get_fortran_info.");
}

static int arg_logicals(int size, const void *logical_true, const void *logical_false)
{
    if (size < 1 || size > 16 || size & (size - 1))
        return FAIL(ERR_ARG, "no LOGICAL has %d bytes. Pass 1, 2, 4, 8 or 16.", size);
    TRY(arg_pointer(logical_true, "logical_true"));
    return arg_pointer(logical_false, "logical_false");
}

int api_abi_get_fortran_booleans(int size, void *logical_true, void *logical_false, int *is_set)
{
    TRY(arg_logicals(size, logical_true, logical_false));
    memset(logical_false, 0, size);
    memset(logical_true, 0, size);
    ((char *)logical_true)[__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : size - 1] = 1;
    *is_set = true;
    return OK;
}

int api_abi_set_fortran_booleans(int size, void *logical_true, void *logical_false)
{
    TRY(arg_logicals(size, logical_true, logical_false));
    return FAIL(ERR_ABI, ".TRUE. and .FALSE. are set already. Read them with MPI_Abi_get_fortran_booleans.");
}
