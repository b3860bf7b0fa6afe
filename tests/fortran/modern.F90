! What only mpi_f08 has: keywords, an optional IERROR and large counts.
! run: 1
! bindings: f08
#include "binding.inc"

module counted
    integer :: barriers = 0, receives = 0
end module

program modern
    use counted
    use, intrinsic :: iso_c_binding
    USE_MPI
    integer(MPI_COUNT_KIND), parameter :: large = 2_8**32 + 1
    integer(MPI_COUNT_KIND) :: count
    integer :: numbers(MPI_STATUS_SIZE), small, got(2)
    type(MPI_Datatype) :: datatype
    type(MPI_Request) :: requests(1)
    type(MPI_Status) :: status, copy
    type(MPI_Op) :: op
    integer(MPI_ADDRESS_KIND) :: value
    logical :: flag
    type pair
        integer :: key
        complex :: value
    end type
    type(pair), asynchronous :: pairs(3)
    procedure(MPI_User_function_c) :: negate

    call MPI_Init()
    call MPI_Type_contiguous(oldtype=MPI_INTEGER, count=large, newtype=datatype)
    call MPI_Type_size(datatype, count)
    call MPI_Type_size(datatype, small)
    CHECK(count == 4 * large .and. small == MPI_UNDEFINED .and. datatype /= MPI_INTEGER)
    call MPI_Type_free(datatype=datatype)

    call MPI_Irecv(got, 2_8, MPI_INTEGER, 0, 4, MPI_COMM_SELF, requests(1))
    call PMPI_Send([1, 2], 2_8, MPI_INTEGER, dest=0, tag=4, comm=MPI_COMM_SELF, ierror=small)
    call MPI_Waitany(count=1, array_of_requests=requests, index=small, status=status)
    call MPI_Status_f082f(status, numbers)
    call MPI_Status_f2f08(f_status=numbers, f08_status=copy)
    call MPI_Get_count(copy, MPI_INTEGER, count)
    CHECK(count == 2 .and. numbers(MPI_TAG) == 4 .and. all(got == [1, 2]))

    call MPI_Allgatherv([8], 1_8, MPI_INTEGER, got, [1_8], displs=[1_8], recvtype=MPI_INTEGER, comm=MPI_COMM_SELF)
    call MPI_Op_create_c(negate, .true., op)
    call MPI_Reduce_local([0, 0], got, 2, MPI_INTEGER, op)
    CHECK(all(got == [-1, -8]))
    call MPI_Op_free(op)

    call MPI_COMM_DUP_FN(oldcomm=MPI_COMM_SELF, comm_keyval=0, extra_state=0_8, attribute_val_in=7_8, &
                         attribute_val_out=value, flag=flag, ierror=small)
    CHECK(flag .and. value == 7)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Abi_set_fortran_booleans(4, .true., .false., small)
    CHECK(small == MPI_ERR_ABI)

    call MPI_Barrier(MPI_COMM_SELF)
    CHECK(barriers == 1)

    pairs = pair(0, 0)
    call MPI_Irecv(pairs%value, 3, MPI_COMPLEX, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Send([(1., 2.), (3., 4.), (5., 6.)], 3, MPI_COMPLEX, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(requests(1), status)
    CHECK(receives == 1 .and. all(nint(aimag(pairs%value)) == [2, 4, 6]) .and. all(pairs%key == 0))
    call MPI_Finalize()
end program

! A profiler takes the standard's name for the specific procedure.
subroutine MPI_Barrier_f08(comm, ierror)
    use counted
    use mpi_f08, only: MPI_Comm, PMPI_Barrier
    type(MPI_Comm), intent(in) :: comm
    integer, optional, intent(out) :: ierror

    barriers = barriers + 1
    call PMPI_Barrier(comm, ierror)
end subroutine

subroutine MPI_Irecv_f08ts(buf, count, datatype, source, tag, comm, request, ierror)
    use counted
    use mpi_f08, replaced => MPI_Irecv_f08ts
    type(*), asynchronous :: buf(..)
    integer, intent(in) :: count, source, tag
    type(MPI_Datatype), intent(in) :: datatype
    type(MPI_Comm), intent(in) :: comm
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror

    receives = receives + merge(1, 100, size(buf) == count)
    call PMPI_Irecv(buf, count, datatype, source, tag, comm, request, ierror)
end subroutine

subroutine negate(in, inout, count, datatype)
    use, intrinsic :: iso_c_binding
    USE_MPI
    type(c_ptr), value :: in, inout
    integer(MPI_COUNT_KIND) :: count
    type(MPI_Datatype) :: datatype
    integer, pointer :: numbers(:)

    call c_f_pointer(inout, numbers, [count])
    numbers = -numbers
end subroutine
