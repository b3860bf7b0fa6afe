! Each rank writes its number to a variable, and reads the next rank's.
program ranks
    use mpi
    use pnetcdf
    implicit none
    integer :: rank, size, file, dimension, variable, next, e

    call MPI_Init(e)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    call MPI_Comm_size(MPI_COMM_WORLD, size, e)
    call check(nf90mpi_create(MPI_COMM_WORLD, 'ranks.nc', NF90_CLOBBER, MPI_INFO_NULL, file))
    call check(nf90mpi_def_dim(file, 'rank', int(size, MPI_OFFSET_KIND), dimension))
    call check(nf90mpi_def_var(file, 'ranks', NF90_INT, [dimension], variable))
    call check(nf90mpi_enddef(file))
    call check(nf90mpi_put_var_all(file, variable, rank, [rank + 1_MPI_OFFSET_KIND]))
    call check(nf90mpi_sync(file))
    call MPI_Barrier(MPI_COMM_WORLD, e)
    call check(nf90mpi_get_var_all(file, variable, next, [mod(rank + 1, size) + 1_MPI_OFFSET_KIND]))
    call check(nf90mpi_close(file))
    if (next /= mod(rank + 1, size)) error stop
    if (rank == 0) print '(a)', 'right'
    call MPI_Finalize(e)
contains
    subroutine check(code)
        integer, intent(in) :: code
        if (code /= NF90_NOERR) error stop trim(nf90mpi_strerror(code))
    end subroutine
end program
