/* Each rank writes its number to a dataset, and reads them all back. */
#include <hdf5.h>
#include <stdio.h>

int main(void)
{
    int rank, size, all[64];

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    hid_t access = H5Pcreate(H5P_FILE_ACCESS), transfer = H5Pcreate(H5P_DATASET_XFER);

    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);

    hid_t file = H5Fcreate("ranks.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    hid_t space = H5Screate_simple(1, &(hsize_t){size}, NULL), one = H5Screate_simple(1, &(hsize_t){1}, NULL);
    hid_t dataset = H5Dcreate2(file, "ranks", H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);

    H5Sselect_hyperslab(space, H5S_SELECT_SET, &(hsize_t){rank}, NULL, &(hsize_t){1}, NULL);
    if (H5Dwrite(dataset, H5T_NATIVE_INT, one, space, transfer, &rank) || H5Fflush(file, H5F_SCOPE_GLOBAL) ||
        H5Dread(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, transfer, all) || H5Dclose(dataset) || H5Fclose(file))
        return 1;
    for (int each = 0; each < size; each++)
        if (all[each] != each)
            return 1;
    if (!rank)
        puts("right");
    return MPI_Finalize();
}
