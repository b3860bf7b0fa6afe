! A library for plugins.c to load.
#include "binding.inc"

subroutine plugin_run(is_last) bind(c)
    use, intrinsic :: iso_c_binding, only: c_int
#if defined(ABI_mpich) || defined(ABI_openmpi)
#include "theirs.inc"
#else
    USE_MPI
#define IN_PLACE MPI_IN_PLACE
#define STATUS_IGNORE MPI_STATUS_IGNORE
#define ONE_INTEGER MPI_INTEGER
#define SUM MPI_SUM
#define WORLD MPI_COMM_WORLD
#endif
    integer(c_int), value :: is_last
    integer :: total, e
    logical :: is_open

    call MPI_Initialized(is_open, e)
    if (.not. is_open) call MPI_Init(e)
    total = 5
    call MPI_Allreduce(IN_PLACE, total, 1, ONE_INTEGER, SUM, WORLD, e)
    call MPI_Sendrecv_replace(total, 1, ONE_INTEGER, 0, 9, 0, 9, WORLD, STATUS_IGNORE, e)
    CHECK(total == 5 .and. all(transfer(STATUS_IGNORE, [0]) == 0))
    if (is_last /= 0) call MPI_Finalize(e)
end subroutine
