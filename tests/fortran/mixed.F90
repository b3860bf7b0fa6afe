! Fortran beside C (mixed.c): attributes and statuses cross over, and profilers in both languages count calls.
! run: 1
! bindings: header module
#include "binding.inc"

module counted
    integer :: barriers = 0
end module

program mixed
    use counted
    USE_MPI
    integer(MPI_ADDRESS_KIND) :: value, address
    integer :: keys(3), comm, seen(2), narrow, e
    logical :: flag

    call MPI_Init(e)
    call c_make_keys(keys, address)
    call MPI_Comm_set_attr(MPI_COMM_SELF, keys(1), 2_8**40, e)
    call MPI_Attr_put(MPI_COMM_SELF, keys(2), -3, e)
    call MPI_Comm_dup(MPI_COMM_SELF, comm, e)
    call c_check(comm, keys, MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE)
    call MPI_Comm_get_attr(comm, keys(1), value, flag, e)
    CHECK(value == 2_8**40)
    call MPI_Comm_get_attr(comm, keys(3), value, flag, e)
    call MPI_Attr_get(comm, keys(3), narrow, flag, e)
    CHECK(value == address .and. modulo(address - narrow, 2_8**32) == 0)

    ! A call that the Fortran profiler has seen does not reach the one in C.
    call MPI_Barrier(comm, e)
    call MPI_Comm_free(comm, e)
    call c_counts(seen)
    CHECK(barriers == 1 .and. all(seen == [0, 1]))
    call MPI_Finalize(e)
end program

subroutine MPI_Barrier(comm, ierror)
    use counted
    integer, intent(in) :: comm
    integer :: ierror

    barriers = barriers + 1
    call PMPI_Barrier(comm, ierror)
end subroutine
