/* The C half of mixed.F90. */
#include "../mpi/check.h"

void c_make_keys_(int keys[3], MPI_Aint *address);
void c_check_(const MPI_Fint *comm, const int keys[3], const MPI_Fint *status, const MPI_Fint *statuses);
void c_counts_(int counts[2]);

static int barriers, frees, own_key, own_value;

int MPI_Barrier(MPI_Comm comm)
{
    barriers++;
    return PMPI_Barrier(comm);
}

int MPI_Comm_free(MPI_Comm *handle)
{
    frees++;
    return PMPI_Comm_free(handle);
}

/* A profiler's own attributes stay those of C, also in the middle of a call from Fortran. */
int MPI_Comm_set_attr(MPI_Comm handle, int keyval, void *attribute_val)
{
    void *own = NULL;
    int found;

    PMPI_Comm_set_attr(handle, own_key, &own_value);
    PMPI_Comm_get_attr(handle, own_key, &own, &found);
    CHECK(own == &own_value);
    return PMPI_Comm_set_attr(handle, keyval, attribute_val);
}

void c_counts_(int counts[2])
{
    counts[0] = barriers;
    counts[1] = frees;
}

void c_make_keys_(int keys[3], MPI_Aint *address)
{
    for (int i = 0; i < 3; i++)
        MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[i], NULL);
    own_key = keys[2];
    *address = (MPI_Aint)&own_value;
}

void c_check_(const MPI_Fint *comm, const int keys[3], const MPI_Fint *status, const MPI_Fint *statuses)
{
    MPI_Aint *wide;
    int *narrow, found;

    MPI_Comm_get_attr(MPI_Comm_f2c(*comm), keys[0], &wide, &found);
    CHECK(found && *wide == (MPI_Aint)1 << 40);
    MPI_Comm_get_attr(MPI_Comm_f2c(*comm), keys[1], &narrow, &found);
    CHECK(found && *narrow == -3);
    CHECK(status == MPI_F_STATUS_IGNORE && statuses == MPI_F_STATUSES_IGNORE);
    CHECK((const void *)status == MPI_F08_STATUS_IGNORE && (const void *)statuses == MPI_F08_STATUSES_IGNORE);
}
