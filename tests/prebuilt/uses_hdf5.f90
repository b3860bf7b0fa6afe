! Each rank writes its number to a dataset, and reads them all back.
program ranks
    use hdf5
    use mpi_f08
    implicit none
    integer :: rank, size, each, numbers(64), e(14)
    integer(hid_t) :: access, transfer, file, space, one, dataset
    integer(hsize_t), parameter :: single(1) = 1

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, size)
    call h5open_f(e(1))
    call h5pcreate_f(H5P_FILE_ACCESS_F, access, e(2))
    call h5pset_fapl_mpio_f(access, MPI_COMM_WORLD%MPI_VAL, MPI_INFO_NULL%MPI_VAL, e(3))
    call h5pcreate_f(H5P_DATASET_XFER_F, transfer, e(4))
    call h5pset_dxpl_mpio_f(transfer, H5FD_MPIO_COLLECTIVE_F, e(5))
    call h5fcreate_f('ranks.h5', H5F_ACC_TRUNC_F, file, e(6), access_prp=access)
    call h5screate_simple_f(1, size * single, space, e(7))
    call h5screate_simple_f(1, single, one, e(8))
    call h5dcreate_f(file, 'ranks', H5T_NATIVE_INTEGER, space, dataset, e(9))
    call h5sselect_hyperslab_f(space, H5S_SELECT_SET_F, rank * single, single, e(10))
    call h5dwrite_f(dataset, H5T_NATIVE_INTEGER, [rank], single, e(11), one, space, transfer)
    call h5fflush_f(file, H5F_SCOPE_GLOBAL_F, e(12))
    call h5dread_f(dataset, H5T_NATIVE_INTEGER, numbers, size * single, e(13), xfer_prp=transfer)
    call h5close_f(e(14))
    if (any(e /= 0) .or. any(numbers(:size) /= [(each, each = 0, size - 1)])) error stop
    if (rank == 0) print '(a)', 'right'
    call MPI_Finalize()
end program
