! It touches what differs between the ABIs: handles, wildcards, statuses and sentinels.
program ring
    use mpi
    implicit none
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: version
    integer :: rank, ranks, length, copy, request, received, total, bytes, error, status(MPI_STATUS_SIZE)

    call MPI_Init(error)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
    call MPI_Comm_rank(copy, rank, error)
    call MPI_Comm_size(copy, ranks, error)
    call MPI_Isend(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 7, copy, request, error)
    call MPI_Recv(received, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, status, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    total = rank
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, copy, error)
    call MPI_Sizeof(1d0, bytes, error)
    call MPI_Comm_free(copy, error)

    if (received /= mod(rank + ranks - 1, ranks) .or. status(MPI_SOURCE) /= received .or. status(MPI_TAG) /= 7) stop 1
    if (2 * total /= ranks * (ranks - 1) .or. bytes /= 8) stop 2
    if (request /= MPI_REQUEST_NULL .or. copy /= MPI_COMM_NULL) stop 3
    call MPI_Get_library_version(version, length, error)
    if (rank == 0) print '(2a)', version(1:6), ' is right'
    call MPI_Finalize(error)
end program
