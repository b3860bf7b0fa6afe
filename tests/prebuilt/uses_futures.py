from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor

if __name__ == "__main__":
    if MPI.COMM_WORLD.rank == 0:
        with MPIPoolExecutor(2) as pool:
            assert pool.submit(MPI.Get_library_version).result().startswith("Godwit")
            assert list(pool.map(abs, [-1, -2, -3])) == [1, 2, 3]
        print("right")
    MPI.COMM_WORLD.Barrier()
