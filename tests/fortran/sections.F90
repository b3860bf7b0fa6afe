! Array sections with gaps, in messages, windows and files. Each check covers the whole array, gaps included.
! run: 2
! bindings: module f08
#include "binding.inc"

#define ROW u(2, :, 3)
#define PATCH u(5:1:-2, 2:5, 4:1:-3)

module state
    USE_MPI
    integer, asynchronous :: u(6, 5, 4)
    integer :: model(6, 5, 4), me, other, e, i
    HANDLE(MPI_Request) :: r(2)
contains
    function filled(rank)
        integer :: rank, filled(6, 5, 4)
        filled = reshape([(1000 * rank + i, i = 1, 120)], shape(filled))
    end function

    ! The elements of PATCH on that rank.
    function block_of(rank)
        integer :: rank, block_of(24), whole(6, 5, 4)
        whole = filled(rank)
        block_of = reshape(whole(5:1:-2, 2:5, 4:1:-3), [24])
    end function

    subroutine reset()
        u = filled(me)
        model = u
    end subroutine

    ! Whether PATCH holds these, and nothing else has changed.
    logical function block_is(values)
        integer :: values(24)
        model(5:1:-2, 2:5, 4:1:-3) = reshape(values, [3, 4, 2])
        block_is = all(u == model)
    end function

    logical function is_class(code, class)
        integer :: code, class, found, ignored
        call MPI_Error_class(code, found, ignored)
        is_class = found == class
    end function
end module

program sections
    use state
    implicit none

    CHECK(MPI_SUBARRAYS_SUPPORTED .and. MPI_ASYNC_PROTECTS_NONBLOCKING)
    call MPI_Init(e)
    call MPI_Comm_rank(MPI_COMM_WORLD, me, e)
    other = 1 - me
    call messages()
    call components()
    call long_rows()
    call persistent()
    call partitioned()
    call random_types()
    call windows()
    call files()
    call refusals()
    call MPI_Finalize(e)
contains
    subroutine messages()
        integer :: want(24), count, position, packed(2, 30), flat(24)
        integer(MPI_ADDRESS_KIND) :: first, second
        A_STATUS(status)

        call reset()
        call MPI_Irecv(PATCH, 24, MPI_INTEGER, other, 0, MPI_COMM_WORLD, r(1), e)
        call MPI_Barrier(MPI_COMM_WORLD, e)
        call MPI_Isend(ROW, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, r(2), e)
        call MPI_Wait(r(1), status, e)
        call MPI_Wait(r(2), MPI_STATUS_IGNORE, e)
        call MPI_Get_count(status, MPI_INTEGER, count, e)
        want = block_of(me)
        want(:4) = 1000 * other + [62, 68, 74, 80]
        CHECK(count == 4 .and. block_is(want))

        call reset()
        call MPI_Isendrecv_replace(PATCH, 24, MPI_INTEGER, other, 0, other, 0, MPI_COMM_WORLD, r(1), e)
        call MPI_Wait(r(1), MPI_STATUS_IGNORE, e)
        CHECK(block_is(block_of(other)))
        call MPI_Sendrecv(u(2, 3:2, :), 0, MPI_INTEGER, other, 0, u(1, 1:0, 1), 0, MPI_INTEGER, other, 0, MPI_COMM_WORLD, status, e)
        call MPI_Send(u(2, 3:2, :), 7, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, e)

        ! Each of these integers is cut by a gap.
        call MPI_Sendrecv(block_of(me), 12, MPI_INTEGER8, other, 0, u(1, 1, 1), 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD, status, e)
        call reset()
        call MPI_Recv(PATCH, 12, MPI_INTEGER8, other, 0, MPI_COMM_WORLD, status, e)
        CHECK(block_is(block_of(other)))

        packed = 0
        position = 0
        call MPI_Pack(PATCH, 24, MPI_INTEGER, packed(2, :), 120, position, MPI_COMM_WORLD, e)
        CHECK(all(packed(2, :24) == block_of(other)) .and. all(packed(1, :) == 0))
        first = 0
        call MPI_Pack_external('external32', PATCH, 24, MPI_INTEGER, packed(1, :), 120_8, first, e)
        first = 0
        call MPI_Unpack_external('external32', packed(1, :), 120_8, first, flat(24:1:-1), 24, MPI_INTEGER, e)
        CHECK(all(flat(24:1:-1) == block_of(other)))

        call MPI_Get_address(PATCH, first, e)
        call MPI_Get_address(u(5, 2, 4), second, e)
        CHECK(first == second)
        call from_start(u(1, 1, 1), u)
    end subroutine

    ! An element or an assumed-size array only says where the data starts.
    subroutine from_start(element, array)
        integer :: element, array(6, *), flat(120)

        call MPI_Sendrecv(element, 120, MPI_INTEGER, 0, 0, flat(1:1), 120, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
        CHECK(all(flat == reshape(u, [120])))
        call MPI_Sendrecv(array, 120, MPI_INTEGER, 0, 0, model, 120, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
        CHECK(all(model == u))
    end subroutine

    subroutine components()
        type particle
            character(3) :: name
            real(8) :: mass
        end type
        type(particle), asynchronous :: particles(4)
        type(particle), allocatable, asynchronous :: grown(:)
        complex(8), asynchronous :: z(4)
        character(5), asynchronous :: words(4)

        particles = particle('abc', 0)
        z = [(cmplx(i, 10 * me + i, 8), i = 1, 4)]
        call MPI_Irecv(particles%mass, 4, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD, r(1), e)
        call MPI_Barrier(MPI_COMM_WORLD, e)
        call MPI_Isend(z(4:1:-1)%im, 4, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD, r(2), e)
        call MPI_Waitall(2, r, MPI_STATUSES_IGNORE, e)
        CHECK(all(nint(particles%mass) == 10 * other + [4, 3, 2, 1]) .and. all(particles%name == 'abc'))

        allocate(grown, source=particles)
        call MPI_Irecv(grown(:)%mass, 4, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD, r(1), e)
        call MPI_Send(z%re, 4, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD, e)
        call MPI_Wait(r(1), MPI_STATUS_IGNORE, e)
        CHECK(all(nint(grown%mass) == [1, 2, 3, 4]) .and. all(grown%name == 'abc'))

        words = '.....'
        call MPI_Irecv(words(1:3:2)(2:3), 4, MPI_CHARACTER, other, 0, MPI_COMM_WORLD, r(1), e)
        call MPI_Barrier(MPI_COMM_WORLD, e)
        call MPI_Send(particles%name, 4, MPI_CHARACTER, other, 0, MPI_COMM_WORLD, e)
        call MPI_F_sync_reg(words(1:3:2))
        call MPI_Wait(r(1), MPI_STATUS_IGNORE, e)
        CHECK(all(words == ['.ab..', '.....', '.ca..', '.....']))
    end subroutine

    ! Past the eager limit, and with a request that is freed while it is under way.
    subroutine long_rows()
        integer, allocatable, asynchronous :: a(:, :)

        allocate(a(3, 100000), source=me)
        call MPI_Isend(a(1, :), size(a, 2), MPI_INTEGER, other, 0, MPI_COMM_WORLD, r(1), e)
        call MPI_Request_free(r(1), e)
        call MPI_Recv(a(3, :), size(a, 2), MPI_INTEGER, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
        call MPI_Barrier(MPI_COMM_WORLD, e)
        CHECK(all(a(:2, :) == me) .and. all(a(3, :) == other))
    end subroutine

    subroutine persistent()
        integer, asynchronous :: sent(2, 24)
        integer :: round

        call reset()
        call MPI_Recv_init(PATCH, 24, MPI_INTEGER, other, 0, MPI_COMM_WORLD, r(1), e)
        call MPI_Send_init(sent(2, :), 24, MPI_INTEGER, other, 0, MPI_COMM_WORLD, r(2), e)
        do round = 2, 3
            sent(2, :) = block_of(round)
            call MPI_Startall(2, r, e)
            call MPI_Waitall(2, r, MPI_STATUSES_IGNORE, e)
            CHECK(block_is(block_of(round)))
        end do
        call MPI_Request_free(r(1), e)
        call MPI_Request_free(r(2), e)
    end subroutine

    ! No partition is a whole number of the section's columns.
    subroutine partitioned()
        integer, asynchronous :: sent(9, 3)
        integer :: round
        logical :: arrived

        call reset()
        call MPI_Precv_init(PATCH, 6, 4_8, MPI_INTEGER, other, 0, MPI_COMM_WORLD, MPI_INFO_NULL, r(1), e)
        call MPI_Psend_init(sent(2:, :), 2, 12_8, MPI_INTEGER, other, 0, MPI_COMM_WORLD, MPI_INFO_NULL, r(2), e)
        do round = 2, 3
            call MPI_Startall(2, r, e)
            sent(2:, :) = reshape(block_of(round), [8, 3])
            call MPI_Pready(1, r(2), e)
            arrived = .false.
            do while (.not. arrived)
                call MPI_Parrived(r(1), 5, arrived, e)
            end do
            CHECK(u(1, 5, 1) == 1000 * round + 25)
            call MPI_Pready(0, r(2), e)
            call MPI_Waitall(2, r, MPI_STATUSES_IGNORE, e)
            CHECK(block_is(block_of(round)))
        end do
        call MPI_Request_free(r(1), e)
        call MPI_Request_free(r(2), e)
    end subroutine

    integer function pick(low, high)
        integer :: low, high
        integer(8), save :: seed = 1
        seed = modulo(seed * 48271, 2147483647_8)
        pick = low + int(modulo(seed, int(high - low + 1, 8)))
    end function

    ! Any type chooses the same bytes of a section as of its contiguous copy.
    subroutine random_types()
        integer(2), target :: whole(9, 8, 7)
        integer(2), pointer :: section(:, :, :)
        integer(2), allocatable :: copy(:, :, :)
        integer(1) :: got(20000), want(20000)
        integer :: trial, level, low(3), high(3), step(3), count, bytes, tried
        integer(MPI_ADDRESS_KIND) :: lb, extent, true_lb, true_extent
        HANDLE(MPI_Datatype) :: old, new

        whole = reshape([(int(61 * i, 2), i = 1, size(whole))], shape(whole))
        tried = 0
        do trial = 1, 4000
            do level = 1, 3
                step(level) = pick(1, 2) * (2 * min(pick(0, 2), 1) - 1)
                low(level) = merge(pick(1, 2), size(whole, level), step(level) > 0)
                high(level) = merge(size(whole, level), pick(1, 2), step(level) > 0)
            end do
            section => whole(low(1):high(1):step(1), low(2):high(2):step(2), low(3):high(3):step(3))
            allocate(copy, source=section)
            call MPI_Type_contiguous(pick(1, 4), MPI_BYTE, new, e)
            do level = 1, pick(0, 3)
                old = new
                select case (pick(1, 3))
                case (1)
                    call MPI_Type_vector(pick(1, 9), pick(1, 3), pick(-2, 5), old, new, e)
                case (2)
                    call MPI_Type_create_hindexed(3, [pick(1, 3), pick(0, 2), 1], int([pick(20, 90), pick(9, 30), pick(0, 60)], 8), old, new, e)
                case default
                    call MPI_Type_create_resized(old, 0_8, 2_8 * pick(-1, 3) * merge(size(copy, 1), 1, pick(0, 1) == 0), new, e)
                end select
                call MPI_Type_free(old, e)
            end do
            call MPI_Type_commit(new, e)
            call MPI_Type_size(new, bytes, e)
            call MPI_Type_get_extent(new, lb, extent, e)
            call MPI_Type_get_true_extent(new, true_lb, true_extent, e)
            count = pick(1, 20)
            if (true_lb + min((count - 1) * extent, 0_8) >= 0 .and. count * bytes <= size(got) .and. &
                true_lb + true_extent + max((count - 1) * extent, 0_8) <= 2 * size(copy)) then
                call MPI_Sendrecv(copy, count, new, 0, 0, want, size(want), MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
                call MPI_Sendrecv(section, count, new, 0, 0, got, size(got), MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
                CHECK(all(got(:count * bytes) == want(:count * bytes)))
                tried = tried + 1
            end if
            call MPI_Type_free(new, e)
            deallocate(copy)
        end do
        CHECK(tried > 1000)
    end subroutine

    subroutine windows()
        integer, asynchronous :: exposed(24), pair(2, 2)
        HANDLE(MPI_Win) :: win

        call reset()
        call MPI_Win_create(exposed, 96_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, e)
        call MPI_Win_fence(0, win, e)
        call MPI_Put(PATCH, 24, MPI_INTEGER, other, 0_8, 24, MPI_INTEGER, win, e)
        call MPI_Win_fence(0, win, e)
        call MPI_Accumulate(PATCH, 24, MPI_INTEGER, other, 0_8, 24, MPI_INTEGER, MPI_SUM, win, e)
        call MPI_Win_fence(0, win, e)
        CHECK(all(exposed == 2 * block_of(other)))
        call MPI_Get(PATCH, 24, MPI_INTEGER, other, 0_8, 24, MPI_INTEGER, win, e)
        call MPI_Win_fence(MPI_MODE_NOSUCCEED, win, e)
        CHECK(block_is(2 * block_of(me)))

        call MPI_Win_lock_all(0, win, e)
        pair = 1
        call MPI_Rget_accumulate(pair(1, :), 2, MPI_INTEGER, pair(2, 2:1:-1), 2, MPI_INTEGER, other, 0_8, 2, MPI_INTEGER, MPI_SUM, win, r(1), e)
        call MPI_Wait(r(1), MPI_STATUS_IGNORE, e)
        CHECK(all(pair(2, :) == 2 * (1000 * me + [99, 101])))
        call MPI_Fetch_and_op(pair(1, :), pair(2, :), MPI_INTEGER, other, 0_8, MPI_SUM, win, e)
        call MPI_Win_unlock_all(win, e)
        CHECK(all(pair(2, :) == 2 * (1000 * me + 101) + [1, 0]))

        call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN, e)
        call MPI_Put(ROW, 6, MPI_INTEGER, other, 0_8, 6, MPI_INTEGER, win, e)
        CHECK(is_class(e, MPI_ERR_COUNT))
        call MPI_Win_free(win, e)
    end subroutine

    subroutine files()
        character(10), parameter :: representations(3) = ['native    ', 'external32', 'negated   ']
        character(40) :: name
        HANDLE(MPI_File) :: file
        integer :: each
        external negate_in, negate_out, four_bytes

        call register(negate_in, negate_out, four_bytes)
        write (name, '(a, i0)') 'sections.', getpid()
        call MPI_Bcast(name, len(name), MPI_CHARACTER, 0, MPI_COMM_WORLD, e)
        call MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file, e)
        do each = 1, size(representations)
            call reset()
            call MPI_File_set_view(file, 192_8 * each + 96 * me, MPI_INTEGER, MPI_INTEGER, representations(each), MPI_INFO_NULL, e)
            call MPI_File_iwrite_at_all(file, 0_8, PATCH, 24, MPI_INTEGER, r(1), e)
            call MPI_Wait(r(1), MPI_STATUS_IGNORE, e)
            PATCH = 0
            call MPI_File_read_all_begin(file, PATCH, 24, MPI_INTEGER, e)
            call MPI_File_read_all_end(file, PATCH, MPI_STATUS_IGNORE, e)
            CHECK(all(u == model))
            call MPI_File_iread_at(file, 1_8, ROW, 2, MPI_INTEGER, r(1), e)
            call MPI_Wait(r(1), MPI_STATUS_IGNORE, e)
            model(2, :2, 3) = 1000 * me + [99, 97]
            CHECK(all(u == model))
        end do
        ! One rank's mistake does not hold up the other.
        call MPI_File_write_all(file, ROW, 5 + me, MPI_INTEGER, MPI_STATUS_IGNORE, e)
        CHECK(is_class(e, merge(MPI_ERR_COUNT, MPI_SUCCESS, me == 1)))
        call MPI_File_close(file, e)
    end subroutine

    subroutine register(reader, writer, extent)
        external reader, writer, extent
        external MPI_Register_datarep
        call MPI_Register_datarep('negated', reader, writer, extent, 0_8, e)
    end subroutine

    subroutine refusals()
        HANDLE(MPI_Win) :: win

        call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, e)
        call MPI_Irecv(ROW, 6, MPI_INTEGER, other, 0, MPI_COMM_WORLD, r(1), e)
        CHECK(is_class(e, MPI_ERR_COUNT) .and. r(1) == MPI_REQUEST_NULL)
        call MPI_Send(u(2, 3:2, :), 1, MPI_INTEGER, other, 0, MPI_COMM_WORLD, e)
        CHECK(is_class(e, MPI_ERR_COUNT))
        call MPI_Send(ROW, 5, MPI_DATATYPE_NULL, other, 0, MPI_COMM_WORLD, e)
        CHECK(is_class(e, MPI_ERR_TYPE))
        call MPI_Win_create(ROW, 20_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, e)
        CHECK(is_class(e, MPI_ERR_BUFFER))
        call MPI_Buffer_attach(ROW, 20, e)
        CHECK(is_class(e, MPI_ERR_BUFFER))
    end subroutine
end program

! A conversion function takes the buffer for an array of the call's datatype.
subroutine negate_in(user, datatype, count, stored, position, state, ierror)
    integer :: user(0:*), datatype, count, stored(count), ierror
    integer(8) :: position, state
    user(position:position + count - 1) = -stored
end subroutine

subroutine negate_out(user, datatype, count, stored, position, state, ierror)
    integer :: user(0:*), datatype, count, stored(count), ierror
    integer(8) :: position, state
    stored = -user(position:position + count - 1)
end subroutine

subroutine four_bytes(datatype, extent, state, ierror)
    integer :: datatype, ierror
    integer(8) :: extent, state
    extent = 4
end subroutine
