/* What is peculiar to MPICH's ABI, beyond the values in its mpi.h. */
#pragma once

#include <mpi.h>

/* A number below 256 that no two predefined datatypes share. The pairs differ from the rest in the top bit. */
#define ABI_TYPE_SLOT(handle) (((uint32_t)(handle)&0x7f) | ((uint32_t)(handle) >> 24 & 0x80))

/* MPIX_C_FLOAT16. */
#define MPI_FLOAT16 ((MPI_Datatype)0x4c000246)

#define ABI_NAME "MPICH"
#define ABI_IS_MPICH

/* What MPI_Abi_get_version gives outside the standard ABI. */
enum { ABI_VERSION = -1, ABI_SUBVERSION = -1 };
