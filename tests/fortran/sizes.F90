! What both modules compute by themselves: MPI_Sizeof, and comparisons of handle types.
! run: 1
! bindings: module f08
#include "binding.inc"

program sizes
    USE_MPI
    integer(2) :: short = 0
    real(8) :: doubles(2) = 0
    complex :: pairs(3) = 0
    type(MPI_Group) :: one, other
    integer :: bytes(3), e

    call MPI_Sizeof(short, bytes(1), e)
    call MPI_Sizeof(doubles, bytes(2), e)
    call MPI_Sizeof(pairs, bytes(3), e)
    CHECK(all(bytes == [2, 8, 8]) .and. e == MPI_SUCCESS)
    one%MPI_VAL = 1
    other%MPI_VAL = 2
    CHECK(one == one .and. one /= other .and. .not. (one == other))
end program
