! Array sections in collectives. Each call runs on contiguous copies first, and must give the same on sections.
! run: 3
! bindings: module f08
#include "binding.inc"

#define SENT a(7:1:-2, 2:, 1)
#define RECEIVED a(:, 1:5:2, 2)
! `blocking`, `nonblocking` and `persistent` name one collective, and BETWEEN and AFTER are its other arguments.
#define COMPARE(blocking, nonblocking, persistent) \
    call reset(1); call blocking(sent, BETWEEN received, AFTER, e); \
    call blocking(SENT, BETWEEN RECEIVED, AFTER, e); CHECK(agrees()); \
    call reset(2); call blocking(sent, BETWEEN received, AFTER, e); \
    call nonblocking(SENT, BETWEEN RECEIVED, AFTER, r, e); call MPI_Wait(r, MPI_STATUS_IGNORE, e); CHECK(agrees()); \
    call persistent(SENT, BETWEEN RECEIVED, AFTER, MPI_INFO_NULL, r, e); \
    do round = 3, 4; call reset(round); call blocking(sent, BETWEEN received, AFTER, e); \
    call MPI_Start(r, e); call MPI_Wait(r, MPI_STATUS_IGNORE, e); CHECK(agrees()); end do; call MPI_Request_free(r, e)

program staged
    USE_MPI
    integer, asynchronous :: a(7, 6, 2)
    integer :: model(7, 6, 2), sent(4, 5), received(7, 3), me, round, e, i
    integer, asynchronous :: counts(3), places(3), mine(3)
    integer(MPI_ADDRESS_KIND), asynchronous :: offsets(2)
    HANDLE(MPI_Datatype), asynchronous :: types(3), spaced
    HANDLE(MPI_Comm) :: ring, half, inter
    HANDLE(MPI_Request) :: r, two(2)
    HANDLE(MPI_Op) :: op
#ifdef BINDING_f08
    procedure(MPI_User_function) :: subtract
#else
    external subtract
#endif

    call MPI_Init(e)
    call MPI_Comm_rank(MPI_COMM_WORLD, me, e)
    call MPI_Type_vector(2, 1, 2, MPI_INTEGER, spaced, e)
    call MPI_Type_commit(spaced, e)
    call MPI_Op_create(subtract, .false., op, e)
    call MPI_Cart_create(MPI_COMM_WORLD, 1, [3], [.true.], .false., ring, e)
    counts = [2, 5, 3]
    places = [15, 1, 9]
    mine = counts(me + 1)
    offsets = [44, 4]
    types = spaced

#define BETWEEN
#define AFTER 19, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD
    COMPARE(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init)
    COMPARE(MPI_Exscan, MPI_Iexscan, MPI_Exscan_init)
#undef AFTER
#define AFTER 6, spaced, op, 1, MPI_COMM_WORLD
    COMPARE(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init)
#undef AFTER
#define AFTER 6, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD
    COMPARE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init)
#undef AFTER
#define AFTER counts, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD
    COMPARE(MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init)
#undef AFTER
#undef BETWEEN

#define BETWEEN 4, MPI_INTEGER,
#define AFTER 2, spaced, MPI_COMM_WORLD
    COMPARE(MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init)
#undef AFTER
#define AFTER 2, spaced, ring
    COMPARE(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, MPI_Neighbor_allgather_init)
#undef AFTER
#undef BETWEEN

#define BETWEEN counts(me + 1), MPI_INTEGER,
#define AFTER counts, places, MPI_INTEGER, 2, MPI_COMM_WORLD
    COMPARE(MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init)
#undef AFTER
#undef BETWEEN

#define BETWEEN counts, places, MPI_INTEGER,
#define AFTER counts(me + 1), MPI_INTEGER, 0, MPI_COMM_WORLD
    COMPARE(MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init)
#undef AFTER
#define AFTER mine, [10, 0, 5], MPI_INTEGER, MPI_COMM_WORLD
    COMPARE(MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init)
#undef AFTER
#undef BETWEEN

#define BETWEEN [1, 1, 1], [0, 16, 40], types,
#define AFTER [2, 2, 2], [60, 24, 4], [MPI_INTEGER, MPI_INTEGER, MPI_INTEGER], MPI_COMM_WORLD
    COMPARE(MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init)
#undef AFTER
#undef BETWEEN

#define BETWEEN [2, 2], offsets, types,
#define AFTER [2, 2], offsets, types, ring
    COMPARE(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPI_Neighbor_alltoallw_init)

    call reset(1)
    call MPI_Reduce_scatter(MPI_IN_PLACE, received, counts, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
    call MPI_Ireduce_scatter(MPI_IN_PLACE, RECEIVED, counts, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, r, e)
    call MPI_Wait(r, MPI_STATUS_IGNORE, e)
    CHECK(all(a(:mine(1), 1, 2) == received(:mine(1), 1)))

    call reset(1)
    call MPI_Bcast(received, 20, MPI_INTEGER, 1, MPI_COMM_WORLD, e)
    call MPI_Reduce_local(sent, received, 6, spaced, op, e)
    call MPI_Ibcast(RECEIVED, 20, MPI_INTEGER, 1, MPI_COMM_WORLD, r, e)
    call MPI_Wait(r, MPI_STATUS_IGNORE, e)
    call MPI_Reduce_local(SENT, RECEIVED, 6, spaced, op, e)
    CHECK(agrees())

    ! Two calls under way fill different blocks of one section, and neither undoes the other.
    call reset(1)
    call MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_INTEGER, a(1, :, :), [1, 1, 1], [0, 2, 4], MPI_INTEGER, MPI_COMM_WORLD, two(1), e)
    call MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_INTEGER, a(1, :, :), [1, 1, 1], [1, 3, 5], MPI_INTEGER, MPI_COMM_WORLD, two(2), e)
    call MPI_Waitall(2, two, MPI_STATUSES_IGNORE, e)
    CHECK(all(a(1, :, 1) == [(1000 * ishft(i, -1) + 7 * i + 1, i = 0, 5)]))

    ! Buffers that are not significant may be too short.
    call MPI_Comm_split(MPI_COMM_WORLD, me / 2, 0, half, e)
    call MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 2 - me / 2 * 2, 0, inter, e)
    call reset(1)
    if (me == 2) then
        call MPI_Igather(SENT, 20, MPI_INTEGER, a(1, :2, 2), 20, MPI_INTEGER, 0, inter, r, e)
    else
        call MPI_Igather(a(1, :2, 1), 20, MPI_INTEGER, RECEIVED, 20 + 9 * me, MPI_INTEGER, merge(MPI_ROOT, MPI_PROC_NULL, me == 0), inter, r, e)
    end if
    call MPI_Wait(r, MPI_STATUS_IGNORE, e)
    if (me == 0) received = reshape([2000 + sent, received(7, 3)], [7, 3])
    CHECK(agrees())

    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, e)
    call MPI_Allgather(SENT, 8, MPI_INTEGER, RECEIVED, 8, MPI_INTEGER, MPI_COMM_WORLD, e)
    CHECK(e == MPI_ERR_COUNT)
    call MPI_Finalize(e)
contains
    subroutine reset(factor)
        integer :: factor
        a = reshape([(1000 * me + factor * i, i = 1, size(a))], shape(a))
        model = a
        sent = SENT
        received = RECEIVED
    end subroutine

    logical function agrees()
        model(:, 1:5:2, 2) = received
        agrees = all(a == model)
    end function
end program

! For `spaced`, whose layout it knows.
subroutine subtract(in, inout, count, datatype)
    use, intrinsic :: iso_c_binding
    USE_MPI
    USERS_BUFFER :: in, inout
    integer :: count
    HANDLE(MPI_Datatype) :: datatype
    integer, pointer :: left(:, :), right(:, :)

    call c_f_pointer(ADDRESS_OF(in), left, [3, count])
    call c_f_pointer(ADDRESS_OF(inout), right, [3, count])
    right(1:3:2, :) = left(1:3:2, :) - right(1:3:2, :)
end subroutine
