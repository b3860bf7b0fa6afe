/* What is peculiar to the standard ABI, beyond the values in its mpi.h. */
#pragma once

#include <mpi.h>

/* A number below 256 that no two predefined datatypes share. */
#define ABI_TYPE_SLOT(handle) ((uintptr_t)(handle)&0xff)

/* No mpi.h of this ABI has it, and the ABI leaves this number unused. */
#define MPI_FLOAT16 ((MPI_Datatype)0x2ff)

#define ABI_NAME "standard"
enum { ABI_VERSION = MPI_ABI_VERSION, ABI_SUBVERSION = MPI_ABI_SUBVERSION };
