! Lists of arguments, which a child sends back as one line.
! run: 2
! bindings: header f08
#include "binding.inc"

program spawn
    USE_MPI
    HANDLE(MPI_Comm) :: other
    character(1000) :: self(2), line
    character(8) :: lists(2, 3)
    integer :: rank, codes(2), i, e

    call MPI_Init(e)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    call MPI_Comm_get_parent(other, e)
    if (other /= MPI_COMM_NULL) then
        line = ''
        do i = 1, command_argument_count()
            call get_command_argument(i, self(1))
            line = trim(line) // '<' // trim(self(1)) // '>'
        end do
        call MPI_Send(line, len(line), MPI_CHARACTER, 0, 0, other, e)
        call MPI_Comm_disconnect(other, e)
    else
        call get_command_argument(0, self(1))
        self(2) = self(1)
        lists(1, :) = [character(8) :: ' a b', 'eight ch', '']
        lists(2, :) = [character(8) :: 'c', '', 'unseen']
        codes = -1

        call MPI_Comm_spawn(self(1), lists(1, :), 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, other, MPI_ERRCODES_IGNORE, e)
        call expect([character(20) :: '<a b><eight ch>'])
        call MPI_Comm_spawn(self(1), MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, other, codes, e)
        call expect([' '])
        CHECK(all(codes == [MPI_SUCCESS, -1]))
        ! Only the root's count is to be believed.
        call MPI_Comm_spawn_multiple(merge(2, huge(0), rank == 0), self, lists, [1, 1], &
                                     [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, other, codes, e)
        call expect([character(20) :: '<a b><eight ch>', '<c>'])
        call MPI_Comm_spawn_multiple(1, self, MPI_ARGVS_NULL, [1], [MPI_INFO_NULL], 0, MPI_COMM_WORLD, other, codes, e)
        call expect([' '])
    end if
    call MPI_Finalize(e)
contains
    subroutine expect(lines)
        character(*), intent(in) :: lines(:)

        do i = 1, merge(size(lines), 0, rank == 0)
            call MPI_Recv(line, len(line), MPI_CHARACTER, i - 1, 0, other, MPI_STATUS_IGNORE, e)
            CHECK(line == lines(i))
        end do
        call MPI_Comm_disconnect(other, e)
    end subroutine
end program
