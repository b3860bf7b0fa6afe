/* The common blocks that hold MPI_BOTTOM and the other constants that Fortran passes by address.
 *
 * A program's copy of a block takes the place of the one here. Two libraries that are loaded apart, as Python loads
 * extensions, would each see their own. GNU ld gives them none if the definition that they link against is strong and
 * has contents; sentinels.c finds those of other linkers. The alignment is the widest that any compiler gives a block.
 */
#pragma once

#include "base/compiler.h"

#include <mpi.h>

#define COMMON_DEFINITION __attribute__((visibility("default"), section(".data"), aligned(64)))

#ifdef DEFINES_SENTINELS
#define COMMON COMMON_DEFINITION
#else
#define COMMON extern __attribute__((visibility("default")))
#endif

#ifdef FORTRAN_FOR_mpich

COMMON struct {
    MPI_Fint bottom, in_place, status_ignore[MPI_F_STATUS_SIZE];
} mpipriv1_;
COMMON struct {
    MPI_Fint statuses_ignore[MPI_F_STATUS_SIZE], errcodes_ignore;
} mpipriv2_;
COMMON struct {
    char argvs_null, argv_null;
} mpiprivc_;
COMMON MPI_Fint mpifcmb5_, mpifcmb9_, mpifcmba_;

#define COMMON_BLOCKS(X) X(mpipriv1_) X(mpipriv2_) X(mpiprivc_) X(mpifcmb5_) X(mpifcmb9_) X(mpifcmba_)

#define SENTINEL(name) ((void *)&SENTINEL_##name)
#define SENTINEL_bottom mpipriv1_.bottom
#define SENTINEL_in_place mpipriv1_.in_place
#define SENTINEL_status_ignore mpipriv1_.status_ignore
#define SENTINEL_statuses_ignore mpipriv2_.statuses_ignore
#define SENTINEL_errcodes_ignore mpipriv2_.errcodes_ignore
#define SENTINEL_argvs_null mpiprivc_.argvs_null
#define SENTINEL_argv_null mpiprivc_.argv_null
#define SENTINEL_unweighted mpifcmb5_
#define SENTINEL_weights_empty mpifcmb9_
#define SENTINEL_buffer_automatic mpifcmba_

/* Its mpi_f08 has variables of its own. */
#define LINK_CONSTANT(name) __asm__("__mpi_f08_link_constants_MOD_mpi_" #name)
COMMON MPI_Fint f08_bottom __asm__("MPIR_F08_MPI_BOTTOM");
COMMON MPI_Fint f08_in_place __asm__("MPIR_F08_MPI_IN_PLACE");
COMMON MPI_Status f08_status_ignore __asm__("MPIR_F08_MPI_STATUS_IGNORE_OBJ");
COMMON MPI_Status f08_statuses_ignore __asm__("MPIR_F08_MPI_STATUSES_IGNORE_OBJ");
COMMON MPI_Fint f08_errcodes_ignore LINK_CONSTANT(errcodes_ignore);
COMMON MPI_Fint f08_unweighted LINK_CONSTANT(unweighted);
COMMON MPI_Fint f08_weights_empty LINK_CONSTANT(weights_empty);
COMMON MPI_Fint f08_buffer_automatic LINK_CONSTANT(buffer_automatic);
COMMON char f08_argv_null LINK_CONSTANT(argv_null);
COMMON char f08_argvs_null LINK_CONSTANT(argvs_null);

#define F08_SENTINEL(name) ((void *)&f08_##name)

#else /* Godwit's own mpif.h, and Open MPI's */

COMMON MPI_Fint mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_buffer_automatic_;
COMMON MPI_Fint mpi_fortran_errcodes_ignore_, mpi_fortran_unweighted_, mpi_fortran_weights_empty_;
COMMON MPI_Fint mpi_fortran_status_ignore_[MPI_F_STATUS_SIZE], mpi_fortran_statuses_ignore_[MPI_F_STATUS_SIZE];
COMMON char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;

/* clang-format off */
#define COMMON_BLOCKS(X) \
    X(mpi_fortran_bottom_) X(mpi_fortran_in_place_) X(mpi_fortran_buffer_automatic_) X(mpi_fortran_errcodes_ignore_) \
    X(mpi_fortran_unweighted_) X(mpi_fortran_weights_empty_) X(mpi_fortran_status_ignore_) \
    X(mpi_fortran_statuses_ignore_) X(mpi_fortran_argv_null_) X(mpi_fortran_argvs_null_)
/* clang-format on */

#define SENTINEL(name) ((void *)&mpi_fortran_##name##_)
#define F08_SENTINEL SENTINEL

#endif

INLINE bool is_either(const void *address, const void *one, const void *other)
{
    return address == one || address == other;
}

#define IS_SENTINEL(address, name) is_either(address, SENTINEL(name), F08_SENTINEL(name))

extern __attribute__((visibility("hidden"))) bool sentinels_have_copies;
void *sentinel_original(const void *address);

/* The address to give IS_SENTINEL. Any that is in no copy of a block stays as it is. */
INLINE void *sentinel_find(const void *address)
{
    return UNLIKELY(sentinels_have_copies) ? sentinel_original(address) : (void *)address;
}
