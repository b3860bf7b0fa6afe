// Each rank writes its number to a variable, and reads them all back.
#include <cstdio>
#include <pnetcdf>
#include <vector>

int main()
{
    int rank, size;

    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    std::vector<int> all(size, -1);
    {
        PnetCDF::NcmpiFile file(MPI_COMM_WORLD, "ranks.nc", PnetCDF::NcmpiFile::replace, PnetCDF::NcmpiFile::classic);
        PnetCDF::NcmpiVar variable = file.addVar("ranks", PnetCDF::ncmpiInt, file.addDim("rank", size));

        variable.putVar_all(std::vector<MPI_Offset>{rank}, std::vector<MPI_Offset>{1}, &rank);
        MPI_Barrier(MPI_COMM_WORLD);
        variable.getVar_all(all.data());
    }
    for (int each = 0; each < size; each++)
        if (all[each] != each)
            return 1;
    if (!rank)
        std::puts("right");
    return MPI_Finalize();
}
