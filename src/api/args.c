#include "api/args.h"

#include "base/audit.h"

#include "api/entry.h"

void arg_explain_handle(const char *kind, const char *null_name, bool is_null)
{
    if (is_null)
        error_explain("the %s is %s. Pass a valid one.", kind, null_name);
    else if (!audit_check_alone()) /* which explains a handle of another MPI */
        error_explain("the handle names no %s. Check that it was set, has not been freed, and comes from this MPI's "
                      "mpi.h.%s",
                      kind,
                      api_is_open() && !world_is_open() ? " MPI_COMM_WORLD and MPI_COMM_SELF need MPI_Init." : "");
}

/* mpif.h negates a datatype whose variables a flag has widened. */
void arg_explain_datatype(MPI_Datatype handle)
{
    MPI_Datatype negated = ABI_FROM_INT(MPI_Datatype, (int)(0 - (uintptr_t)handle));

    if ((intptr_t)handle >= 0 || !abi_datatype_is_predefined(negated)) {
        arg_explain_handle("datatype", "MPI_DATATYPE_NULL", handle == MPI_DATATYPE_NULL);
        return;
    }
    error_explain("%s keeps its size under flags such as -fdefault-integer-8 and -fdefault-real-8, with which this "
                  "call was compiled. Name the buffer's size, as in MPI_INTEGER4 or MPI_REAL8, or compile with "
                  "mpifort, which checks the buffers.",
                  datatype_name(&datatype_builtins[abi_datatype_id(negated)]));
}

void arg_explain_buffer(const void *buf, MPI_Count count, const struct datatype *type)
{
    int64_t bytes;

    if (__builtin_mul_overflow(count, type->size, &bytes))
        error_explain("%lld elements of %lld bytes are more than any memory holds. Check the count.", (long long)count,
                      (long long)type->size);
    else if (buf)
        error_explain("MPI_IN_PLACE is not allowed for this buffer. Pass its address.");
    else
        error_explain("the buffer is NULL but should hold %lld bytes. Pass its address.", (long long)bytes);
}

int api_copy_text(char *buffer, size_t capacity, const char *text)
{
    size_t length = MIN(strlen(text), capacity - 1);

    memcpy(buffer, text, length);
    buffer[length] = '\0';
    return (int)length;
}
