! Some constants of another MPI's mpif.h.
#ifdef ABI_mpich
    integer, parameter :: WORLD = 1140850688, ONE_INTEGER = 1275069467, SUM = 1476395011, TAG_UB = 1681915906
    integer, parameter :: STATUS_SIZE = 5, TAG = 4, REQUEST_NULL = 738197504
    integer :: BOTTOM, IN_PLACE, STATUS_IGNORE(STATUS_SIZE)
    common /mpipriv1/ BOTTOM, IN_PLACE, STATUS_IGNORE
#else
    integer, parameter :: WORLD = 0, ONE_INTEGER = 7, SUM = 3, TAG_UB = 0
    integer, parameter :: STATUS_SIZE = 6, TAG = 2, REQUEST_NULL = 0
    integer :: IN_PLACE, STATUS_IGNORE(STATUS_SIZE)
    common /mpi_fortran_in_place/ IN_PLACE
    common /mpi_fortran_status_ignore/ STATUS_IGNORE
#endif
