/* Calls that MPI 3.0 removed and old sources still make. Those that were only renamed are aliases in api.table. */
#include "api/args.h"

int api_type_extent(MPI_Datatype handle, MPI_Aint *extent)
{
    struct datatype *type;

    TRY(arg_datatype(handle, &type));
    TRY(arg_pointer(extent, "extent"));
    *extent = type->extent;
    return OK;
}

int api_type_lb(MPI_Datatype handle, MPI_Aint *displacement)
{
    struct datatype *type;

    TRY(arg_datatype(handle, &type));
    TRY(arg_pointer(displacement, "displacement"));
    *displacement = type->lb;
    return OK;
}

int api_type_ub(MPI_Datatype handle, MPI_Aint *displacement)
{
    MPI_Aint extent;

    TRY(api_type_extent(handle, &extent));
    TRY(api_type_lb(handle, displacement));
    *displacement += extent;
    return OK;
}
