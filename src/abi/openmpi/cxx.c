/* Up to version 4, Open MPI's mpi.h makes every C++ file refer to these few parts of the C++ bindings, used or not. */
#include "base/error.h"

static _Noreturn void bindings_refuse(void)
{
    error_fatal("the program uses the C++ bindings of libmpi_cxx, which MPI 3.0 removed. Change it to call the C "
                "functions, and rebuild it with Godwit's mpicxx.");
}

#define REFUSED(name, symbol) \
    __attribute__((visibility("default"), alias("bindings_refuse"))) _Noreturn void name(void) __asm__(symbol)

REFUSED(comm_construct, "_ZN3MPI4CommC2Ev");
REFUSED(datatype_free, "_ZN3MPI8Datatype4FreeEv");
REFUSED(window_free, "_ZN3MPI3Win4FreeEv");
REFUSED(op_intercept, "ompi_mpi_cxx_op_intercept");
REFUSED(op_set_callback, "ompi_op_set_cxx_callback");
