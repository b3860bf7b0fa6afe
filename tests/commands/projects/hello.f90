program hello
    use mpi_f08
    implicit none
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: version
    integer :: ranks, length

    call MPI_Init()
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    call MPI_Get_library_version(version, length)
    print '(a, 1x, i0)', version(1:6), ranks
    call MPI_Finalize()
end program
