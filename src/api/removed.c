/* Calls that MPI 3.0 removed and old sources still make. Those that were only renamed are aliases in api.table. */
#include "api/args.h"

int api_type_extent(struct datatype *type, MPI_Aint *extent)
{
    *extent = type->extent;
    return OK;
}

int api_type_lb(struct datatype *type, MPI_Aint *displacement)
{
    *displacement = type->lb;
    return OK;
}

int api_type_ub(struct datatype *type, MPI_Aint *displacement)
{
    *displacement = type->lb + type->extent;
    return OK;
}
