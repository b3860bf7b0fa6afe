! Each kind of argument that is converted between Fortran and C.
! run: 3
! bindings: header module f08
#include "binding.inc"

program conversions
    use, intrinsic :: iso_c_binding
    USE_MPI
    integer :: rank, ranks, left, right, e

    call start
    call statuses_and_indices
    call long_arrays
    call special_addresses
    call datatype_arrays
    call topologies
    call names
    call infos
    call buffers
    call MPI_Finalize(e)
contains
    subroutine start
        integer :: provided
        logical :: flag, yes, no
        integer(MPI_ADDRESS_KIND), parameter :: far = 2_8**40

        call MPI_Initialized(flag, e)
        CHECK(.not. flag)
        call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, e)
        CHECK(e == MPI_SUCCESS .and. provided == MPI_THREAD_FUNNELED)
        call MPI_Initialized(flag, e)
        CHECK(flag .eqv. .true.)
        call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
        call PMPI_Comm_size(MPI_COMM_WORLD, ranks, e)
        CHECK(ranks == 3)
        left = modulo(rank - 1, ranks)
        right = modulo(rank + 1, ranks)
        CHECK(MPI_Wtick() > 0)
        CHECK(MPI_Aint_diff(MPI_Aint_add(far, far), 1_8) == 2 * far - 1)
        call MPI_Pcontrol(1)
#ifndef PEER
        call MPI_Abi_get_fortran_booleans(4, yes, no, flag, e)
        CHECK(flag .and. (yes .eqv. .true.) .and. (no .eqv. .false.))
#endif
    end subroutine

    subroutine statuses_and_indices
        A_STATUS(status)
        STATUSES(both, 2)
        HANDLE(MPI_Request) :: requests(3)
        HANDLE(MPI_Message) :: message
        integer, volatile :: got(2)
        integer :: which, count, indices(3)
        logical :: flag

        requests = MPI_REQUEST_NULL
        call MPI_Irecv(got, 2, MPI_INTEGER, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, requests(2), e)
        call MPI_Send([rank, 5], 2, MPI_INTEGER, right, 7, MPI_COMM_WORLD, e)
        call MPI_Waitany(3, requests, which, status, e)
        CHECK(which == 2 .and. all(requests == MPI_REQUEST_NULL) .and. all(got == [left, 5]))
        CHECK(FIELD(status, MPI_SOURCE) == left .and. FIELD(status, MPI_TAG) == 7)
        call MPI_Get_count(status, MPI_INTEGER, count, e)
        CHECK(count == 2)
        call MPI_Testany(3, requests, which, flag, MPI_STATUS_IGNORE, e)
        CHECK(flag .and. which == MPI_UNDEFINED)
        call MPI_Waitsome(3, requests, count, indices, MPI_STATUSES_IGNORE, e)
        CHECK(count == MPI_UNDEFINED)

        call MPI_Irecv(got(1), 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, requests(1), e)
        call MPI_Irecv(got(2), 1, MPI_INTEGER, 0, 3, MPI_COMM_SELF, requests(3), e)
        call MPI_Ssend(1, 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, e)
        call MPI_Ssend(3, 1, MPI_INTEGER, 0, 3, MPI_COMM_SELF, e)
        call MPI_Waitsome(3, requests, count, indices, both, e)
        CHECK(count == 2 .and. all(indices(:2) == [1, 3]) .and. FIELD_OF(both, 2, MPI_TAG) == 3)

#ifndef BINDING_f08
        ! Old programs pass one variable for both the count and the result.
        call MPI_Ibarrier(MPI_COMM_SELF, requests(2), e)
        count = 3
        call MPI_Waitsome(count, requests, count, indices, both, e)
        CHECK(count == 1 .and. indices(1) == 2)
        call MPI_Ibarrier(MPI_COMM_SELF, requests(2), e)
        count = 3
        call MPI_Waitany(count, requests, count, status, e)
        CHECK(count == 2)
#endif

        call MPI_Irecv(got, 1, MPI_INTEGER, 0, 9, MPI_COMM_SELF, requests(1), e)
        call MPI_Cancel(requests(1), e)
        call MPI_Wait(requests(1), status, e)
        call MPI_Test_cancelled(status, flag, e)
        CHECK(flag .and. requests(1) == MPI_REQUEST_NULL)

        call MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, message, status, e)
        CHECK(message == MPI_MESSAGE_NO_PROC)
        call MPI_Mrecv(got, 1, MPI_INTEGER, message, MPI_STATUS_IGNORE, e)
        CHECK(message == MPI_MESSAGE_NULL .and. FIELD(MPI_STATUS_IGNORE, MPI_SOURCE) == 0)
    end subroutine

    ! More handles than are converted on the stack.
    subroutine long_arrays
        integer, parameter :: many = 300
        HANDLE(MPI_Request) :: requests(many)
        integer, volatile :: got(many)
        integer :: i

        do i = 1, many
            call MPI_Irecv(got(i), 1, MPI_INTEGER, left, 0, MPI_COMM_WORLD, requests(i), e)
        end do
        do i = 1, many
            call MPI_Send(i, 1, MPI_INTEGER, right, 0, MPI_COMM_WORLD, e)
        end do
        call MPI_Waitall(many, requests, MPI_STATUSES_IGNORE, e)
        CHECK(all(requests == MPI_REQUEST_NULL) .and. all(got == [(i, i = 1, many)]))
    end subroutine

    subroutine special_addresses
        integer, volatile :: total, section(6)
        integer(MPI_ADDRESS_KIND) :: address(1)
        HANDLE(MPI_Datatype) :: absolute

        total = rank
        call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
        CHECK(total == 3)
        call MPI_Get_address(MPI_BOTTOM, address(1), e)
        CHECK(address(1) == 0)
        call MPI_Get_address(total, address(1), e)
        call MPI_Type_create_struct(1, [1], address, [MPI_INTEGER], absolute, e)
        call MPI_Type_commit(absolute, e)
        total = 10 + rank
        call MPI_Bcast(MPI_BOTTOM, 1, absolute, 2, MPI_COMM_WORLD, e)
        call MPI_F_sync_reg(total)
        CHECK(total == 12)
        call MPI_Type_free(absolute, e)
        CHECK(absolute == MPI_DATATYPE_NULL)

        section = rank
        call MPI_Bcast(section(1:6:2), 3, MPI_INTEGER, 1, MPI_COMM_WORLD, e)
        CHECK(all(section(1:6:2) == 1) .and. all(section(2:6:2) == rank))
    end subroutine

    subroutine datatype_arrays
        HANDLE(MPI_Datatype) :: pair, parts(2), types(3)
        HANDLE(MPI_Request) :: request
        integer(MPI_ADDRESS_KIND) :: addresses(2)
        integer(MPI_COUNT_KIND) :: bytes
        integer, volatile :: row(3)
        integer :: integers(3)
        integer, parameter :: ones(3) = 1, places(3) = [0, 4, 8]

        call MPI_Type_create_struct(2, [1, 1], [0_8, 8_8], [MPI_REAL, MPI_DOUBLE_PRECISION], pair, e)
        call MPI_Type_get_contents(pair, 3, 2, 2, integers, addresses, parts, e)
        CHECK(all(parts == [MPI_REAL, MPI_DOUBLE_PRECISION]) .and. addresses(2) == 8)
        call MPI_Type_size_x(pair, bytes, e)
        CHECK(bytes == 12)
        call MPI_Type_free(pair, e)
#if !defined(BINDING_f08) && !defined(PEER)
        call MPI_Type_struct(2, [1, 1], [-4, 8], [MPI_REAL, MPI_REAL], pair, e)
        integers = 0
        call MPI_Type_extent(pair, integers(1), e)
        CHECK(all(integers == [16, 0, 0]))
        call MPI_Type_free(pair, e)
#endif

        types = MPI_INTEGER
        row = 10 * rank + [0, 1, 2]
        call MPI_Ialltoallw(MPI_IN_PLACE, ones, places, parts(:0), row, ones, places, types, MPI_COMM_WORLD, request, e)
        call MPI_Wait(request, MPI_STATUS_IGNORE, e)
        CHECK(all(row == [0, 10, 20] + rank))
    end subroutine

    subroutine topologies
        HANDLE(MPI_Comm) :: comm, copy
        HANDLE(MPI_Group) :: all_ranks, some
        HANDLE(MPI_Request) :: request
        integer :: dims(2), coords(2), in, out, got(1)
        logical :: periods(2), weighted

        dims = [0, 1]
        call MPI_Dims_create(3, 2, dims, e)
        call MPI_Cart_create(MPI_COMM_WORLD, 2, dims, [.true., .false.], .false., comm, e)
        call MPI_Comm_idup(comm, copy, request, e)
        call MPI_Wait(request, MPI_STATUS_IGNORE, e)
        call MPI_Cart_get(copy, 2, dims, periods, coords, e)
        CHECK(all(periods .eqv. [.true., .false.]) .and. all(coords == [rank, 0]))
        call MPI_Comm_free(copy, e)
        call MPI_Comm_free(comm, e)
        CHECK(comm == MPI_COMM_NULL)

        call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [left], MPI_UNWEIGHTED, 1, [right], MPI_UNWEIGHTED, &
                                            MPI_INFO_NULL, .false., comm, e)
        call MPI_Dist_graph_neighbors_count(comm, in, out, weighted, e)
        CHECK(.not. weighted)
        call MPI_Neighbor_alltoallw([rank], [1], [0_8], [MPI_INTEGER], got, [1], [0_8], [MPI_INTEGER], comm, e)
        CHECK(got(1) == left)
        call MPI_Comm_free(comm, e)
        call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 0, got, MPI_WEIGHTS_EMPTY, 0, got, MPI_WEIGHTS_EMPTY, &
                                            MPI_INFO_NULL, .false., comm, e)
        call MPI_Dist_graph_neighbors_count(comm, in, out, weighted, e)
        CHECK(weighted)
        call MPI_Comm_free(comm, e)

        call MPI_Comm_group(MPI_COMM_WORLD, all_ranks, e)
        call MPI_Group_range_incl(all_ranks, 1, reshape([0, 2, 2], [3, 1]), some, e)
        call MPI_Group_size(some, in, e)
        CHECK(in == 2)
        call MPI_Group_free(some, e)
        call MPI_Group_free(all_ranks, e)
    end subroutine

    subroutine names
        character(MPI_MAX_LIBRARY_VERSION_STRING) :: version
        character(MPI_MAX_OBJECT_NAME) :: name
        integer :: length

        call MPI_Get_library_version(version, length, e)
        CHECK(version(:6) == 'Godwit' .and. length == len_trim(version))
        call MPI_Comm_set_name(MPI_COMM_SELF, '  only me  ', e)
        name = repeat('x', len(name))
        call MPI_Comm_get_name(MPI_COMM_SELF, name, length, e)
        CHECK(name == '  only me' .and. length == 9)
        call MPI_Comm_set_name(MPI_COMM_SELF, repeat('y', len(name)), e)
        call MPI_Comm_get_name(MPI_COMM_SELF, name, length, e)
        CHECK(name == repeat('y', len(name)) .and. length == len(name))
    end subroutine

    subroutine infos
        HANDLE(MPI_Info) :: info
        character(10) :: value
        integer :: length
        logical :: flag

        call MPI_Info_create_env(info, e)
        call MPI_Info_set(info, '  key ', ' a b c  ', e)
        length = 3
        call MPI_Info_get_string(info, 'key', length, value, flag, e)
        CHECK(flag .and. value == 'a b' .and. length == 5)
        length = 0
        call MPI_Info_get_string(info, 'key', length, value, flag, e)
        CHECK(flag .and. value == 'a b' .and. length == 5)
        call MPI_Info_get_string(info, 'other', length, value, flag, e)
        CHECK(.not. flag .and. value == 'a b' .and. length == 5)
        call MPI_Info_get(info, 'key', len(value), value, flag, e)
        CHECK(flag .and. value == 'a b c')
        call MPI_Info_free(info, e)
    end subroutine

    subroutine buffers
        integer, target :: room(1000)
        type(c_ptr) :: address
        integer, pointer :: numbers(:)
        integer :: bytes

        call MPI_Buffer_attach(room, 4000, e)
        address = c_null_ptr
        call MPI_Buffer_detach(address, bytes, e)
        CHECK(bytes == 4000)
#ifdef BINDING_f08
        CHECK(c_associated(address, c_loc(room)))
#else
        CHECK(.not. c_associated(address))
#endif
#ifndef PEER
        call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, e)
        call MPI_Bsend(room, 1000, MPI_INTEGER, 0, 0, MPI_COMM_SELF, e)
        call MPI_Recv(room, 1000, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
        call MPI_Buffer_detach(address, bytes, e)
#ifdef BINDING_f08
        CHECK(c_associated(address, c_loc(MPI_BUFFER_AUTOMATIC)))
#endif
#endif
        call MPI_Alloc_mem(40_8, MPI_INFO_NULL, address, e)
        call c_f_pointer(address, numbers, [10])
        numbers = 1
        call MPI_Free_mem(numbers, e)
        CHECK(e == MPI_SUCCESS)
    end subroutine
end program
