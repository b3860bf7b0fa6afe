/* Handles and statuses as integers. A user's handle already fits an int, so no conversion needs any state. */
#include "api/args.h"

#define CONVERSIONS(type, to_int, from_int) \
    int to_int(type handle) \
    { \
        return ABI_TO_INT(type, handle); \
    } \
    type from_int(int handle) \
    { \
        return ABI_FROM_INT(type, handle); \
    }

CONVERSIONS(MPI_Comm, api_comm_toint, api_comm_fromint)
CONVERSIONS(MPI_Datatype, api_type_toint, api_type_fromint)
CONVERSIONS(MPI_Errhandler, api_errhandler_toint, api_errhandler_fromint)
CONVERSIONS(MPI_File, api_file_toint, api_file_fromint)
CONVERSIONS(MPI_Group, api_group_toint, api_group_fromint)
CONVERSIONS(MPI_Info, api_info_toint, api_info_fromint)
CONVERSIONS(MPI_Message, api_message_toint, api_message_fromint)
CONVERSIONS(MPI_Op, api_op_toint, api_op_fromint)
CONVERSIONS(MPI_Request, api_request_toint, api_request_fromint)
CONVERSIONS(MPI_Session, api_session_toint, api_session_fromint)
CONVERSIONS(MPI_Win, api_win_toint, api_win_fromint)

_Static_assert(sizeof(MPI_Status) == MPI_F_STATUS_SIZE * sizeof(MPI_Fint), "a status is laid out alike in Fortran");

static int copy_status(const void *from, void *to)
{
    if (abi_status_ignored(from) || abi_status_ignored(to))
        return FAIL(ERR_ARG, "a status is NULL or MPI_STATUS_IGNORE. Pass the addresses of two statuses.");
    memmove(to, from, sizeof(MPI_Status));
    return OK;
}

int api_status_c2f(const MPI_Status *c_status, MPI_Fint *f_status)
{
    return copy_status(c_status, f_status);
}

int api_status_c2f08(const MPI_Status *c_status, MPI_F08_status *f08_status)
{
    return copy_status(c_status, f08_status);
}

int api_status_f2c(const MPI_Fint *f_status, MPI_Status *c_status)
{
    return copy_status(f_status, c_status);
}
