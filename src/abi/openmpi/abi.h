/* What is peculiar to Open MPI's ABI, beyond the values in its mpi.h.
 *
 * A predefined handle is the address of an exported object. An executable that names one gets a copy of its own, so the
 * addresses are scattered and unknown until the library is loaded. Only they matter: no object is ever read. */
#pragma once

#include "base/compiler.h"

#include <mpi.h>

#pragma GCC visibility push(hidden)

/* A perfect hash of the predefined datatypes, for which objects.c finds the multiplier. */
enum { ABI_TYPE_SLOT_BITS = 10, ABI_TYPE_SLOTS = 1 << ABI_TYPE_SLOT_BITS };
extern uint64_t abi_type_multiplier;
#define ABI_TYPE_SLOT(handle) (abi_type_multiplier * (uintptr_t)(handle) >> (64 - ABI_TYPE_SLOT_BITS))
#define ABI_TYPE_SLOTS_VARY

/* The predefined handles of one type, at their numbers in Fortran. */
struct abi_numbering {
    void *const *handles;
    int count;
};

extern const struct abi_numbering abi_numbering_MPI_Comm, abi_numbering_MPI_Datatype, abi_numbering_MPI_Errhandler,
    abi_numbering_MPI_File, abi_numbering_MPI_Group, abi_numbering_MPI_Info, abi_numbering_MPI_Message,
    abi_numbering_MPI_Op, abi_numbering_MPI_Request, abi_numbering_MPI_Session, abi_numbering_MPI_Win;

#pragma GCC visibility pop

/* A handle that a user made is negative, and its own number. What is no handle becomes -1, and NULL on the way back. */
INLINE int abi_number_find(const struct abi_numbering *numbering, const void *handle)
{
    int number = numbering->count - 1;

    if ((intptr_t)handle < 0)
        return (int)(intptr_t)handle;
    while (number >= 0 && (!handle || numbering->handles[number] != handle))
        number--;
    return number;
}

INLINE void *abi_numbered_handle(const struct abi_numbering *numbering, int number)
{
    return number < -1                                ? (void *)(intptr_t)number
           : number >= 0 && number < numbering->count ? numbering->handles[number]
                                                      : NULL;
}

#define ABI_TO_INT(type, handle) abi_number_find(&abi_numbering_##type, handle)
#define ABI_FROM_INT(type, number) abi_numbered_handle(&abi_numbering_##type, number)

/* MPIX_C_FLOAT16. */
extern __attribute__((visibility("default"))) char ompi_mpi_short_float[512];
#define MPI_FLOAT16 ((MPI_Datatype)ompi_mpi_short_float)

#define ABI_NAME "Open MPI"
#define ABI_IS_OPENMPI

/* What MPI_Abi_get_version gives outside the standard ABI. */
enum { ABI_VERSION = -1, ABI_SUBVERSION = -1 };
