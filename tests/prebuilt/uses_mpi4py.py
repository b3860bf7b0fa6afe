import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
left, right = (rank - 1) % size, (rank + 1) % size
assert MPI.Get_library_version().startswith("Godwit")

assert world.sendrecv({"from": rank}, right, source=left) == {"from": left}
assert world.allgather([rank] * rank) == [[each] * each for each in range(size)]
assert world.Split(rank % 2).allreduce(1) == size // 2

values = np.full(100_000, rank + 1.0)
world.Iallreduce(MPI.IN_PLACE, values).Wait()
assert (values == size * (size + 1) / 2).all()

try:
    world.Send(values, size)
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_RANK
else:
    raise AssertionError("a send to no rank succeeded")

slot = np.zeros(1, int)
window = MPI.Win.Create(slot, comm=world)
window.Fence()
window.Put(sent := np.array([rank]), right)
window.Fence()
window.Free()
assert slot[0] == left

file = MPI.File.Open(world, "ranks", MPI.MODE_CREATE | MPI.MODE_WRONLY)
file.Write_at_all(rank, bytes([rank]))
file.Close()
world.Barrier()
if rank == 0:
    assert np.fromfile("ranks", np.uint8).tolist() == list(range(size))
    print("right")
