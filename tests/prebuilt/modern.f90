! What a program takes from the library of its mpi_f08: procedures, handles, operators, special addresses and types.
module callbacks
    use, intrinsic :: iso_c_binding
    use mpi_f08
    implicit none
    type(MPI_Datatype) :: seen
contains
    subroutine add(in, inout, count, datatype)
        type(c_ptr), value :: in, inout
        integer :: count
        type(MPI_Datatype) :: datatype
        integer, pointer :: left(:), right(:)

        call c_f_pointer(in, left, [count])
        call c_f_pointer(inout, right, [count])
        right = left + right
        seen = datatype
    end subroutine

    subroutine check(condition, what)
        logical, intent(in) :: condition
        character(*), intent(in) :: what
        if (.not. condition) error stop what
    end subroutine
end module

program modern
    use callbacks
    implicit none
    integer, asynchronous :: grid(4, 3), row(3)
    integer :: me, ranks, next, last, total, key, length, counts(2)
    integer(MPI_ADDRESS_KIND) :: value
    logical :: flag
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: version
    character(1000), target :: attached
    class(*), allocatable :: anything
    type(c_ptr) :: address
    type(MPI_Comm) :: comm
    type(MPI_Op) :: op
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: status

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, me)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    next = modulo(me + 1, ranks)
    last = modulo(me - 1, ranks)

    total = me
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    call check(2 * total == ranks * (ranks - 1), 'in place')
    call MPI_Op_create(add, .true., op)
    grid = me
    call MPI_Reduce_local(grid(1, :), grid(2, :), 3, MPI_INTEGER, op)
    call check(all(grid(2, :) == 2 * me) .and. seen == MPI_INTEGER .and. op /= MPI_SUM, 'operator')

    row = -1
    call MPI_Irecv(row, 3, MPI_INTEGER, last, 5, MPI_COMM_WORLD, requests(1))
    call MPI_Send(grid(2, :), 3, MPI_INTEGER, next, 5, MPI_COMM_WORLD)
    call MPI_Waitany(1, requests, total, status)
    call MPI_Get_count(status, MPI_INTEGER, length)
    call check(all(row == 2 * last) .and. total == 1 .and. length == 3 .and. status%MPI_TAG == 5, 'message')
    if (MPI_SUBARRAYS_SUPPORTED) then
        call MPI_Irecv(grid(4, 3:1:-1), 3, MPI_INTEGER, last, 6, MPI_COMM_WORLD, requests(1))
        call MPI_Barrier(MPI_COMM_WORLD)
        call MPI_Isend(grid(2, :), 3, MPI_INTEGER, next, 6, MPI_COMM_WORLD, requests(2))
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
        call check(all(grid(4, :) == 2 * last) .and. all(grid(3, :) == me), 'section')
    end if
    call MPI_Sendrecv_replace(total, 1, MPI_INTEGER, next, 7, last, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call check(MPI_STATUS_IGNORE%MPI_TAG == 0 .and. MPI_STATUSES_IGNORE(1)%MPI_TAG == 0, 'ignored status')

    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 2_MPI_ADDRESS_KIND**40)
    call MPI_Comm_dup(MPI_COMM_WORLD, comm)
    call MPI_Comm_get_attr(comm, key, value, flag)
    call check(flag .and. value == 2_MPI_ADDRESS_KIND**40, 'attribute')
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, flag)
    call check(flag .and. value >= 32767 .and. value <= huge(0), 'largest tag')
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [last], MPI_UNWEIGHTED, 1, [next], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., comm)
    call MPI_Dist_graph_neighbors_count(comm, counts(1), counts(2), flag)
    call check(.not. flag, 'unweighted')

    call MPI_Buffer_attach(attached, len(attached))
    call MPI_Buffer_detach(address, length)
    call check(length == len(attached), 'detach')
    call MPI_Sizeof(value, length)
    call check(length == 8 .and. MPI_Wtime() >= 0, 'size')
    allocate(anything, source=comm)
    call check(same_type_as(anything, anything) .and. storage_size(anything) == 32, 'polymorphic')

    call MPI_Get_library_version(version, length)
    if (me == 0) print '(a, a)', version(:6), ' is right'
    call MPI_Finalize()
end program
