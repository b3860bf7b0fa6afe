! Buffers that only a blocking call takes, since gfortran copies them or has no C descriptor for them.
! run: 1
! bindings: module f08
#include "binding.inc"

#define COPY(from, to, count) call MPI_Gather(from, count, MPI_INTEGER, to, count, MPI_INTEGER, 0, MPI_COMM_SELF, e)

program blocking
    USE_MPI
    type pair
        integer :: key, value
    end type
    type, extends(pair) :: triple
        integer :: more
    end type
    type(pair), allocatable :: pairs(:)
    class(pair), allocatable :: one, several(:)
    class(*), allocatable :: anything(:)
    integer :: got(9), e, i

    call MPI_Init(e)
    allocate(pairs, source=[(pair(i, 10 * i), i = 1, 3)])
    COPY(pairs%value, got, 3)
    CHECK(all(got(:3) == [10, 20, 30]) .and. all(pairs%key == [1, 2, 3]))
    COPY(got(3:1:-1), pairs%value, 3)
    CHECK(all(pairs%value == [30, 20, 10]) .and. all(pairs%key == [1, 2, 3]))
    deallocate(pairs)

    COPY(got([3, 1]), got(4:), 2)
    CHECK(all(got(4:5) == [30, 10]))

    allocate(one, source=triple(1, 2, 3))
    COPY(one, got, 3)
    CHECK(all(got(:3) == [1, 2, 3]))
    allocate(several, source=[(triple(i, -i, 10 * i), i = 1, 3)])
    COPY(several, got, 9)
    CHECK(all(got == [1, -1, 10, 2, -2, 20, 3, -3, 30]))
    COPY(several(3:1:-2), got, 6)
    CHECK(all(got(:6) == [3, -3, 30, 1, -1, 10]))
    allocate(anything, source=[7, 8, 9])
    COPY(anything, got, 3)
    CHECK(all(got(:3) == [7, 8, 9]))
    deallocate(one, several, anything)
    call MPI_Finalize(e)
end program
