import h5py
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
whole = np.arange(300 * 40 * world.size, dtype=float).reshape(300, -1)
own = np.s_[:, 40 * world.rank : 40 * (world.rank + 1)]
layouts = {"plain": {}, "chunked": {"chunks": (64, 64)}, "packed": {"chunks": (64, 64), "compression": "gzip"}}

with h5py.File("data.h5", "w", driver="mpio", comm=world) as file:
    file.create_dataset("independent", whole.shape, float)[own] = whole[own]
    for name, layout in layouts.items():
        data = file.create_dataset(name, whole.shape, float, **layout)
        with data.collective:
            data[own] = whole[own]

with h5py.File("data.h5", driver="mpio", comm=world) as file, file["chunked"].collective:
    assert (file["chunked"][own] == whole[own]).all()

if world.rank == 0:
    with h5py.File("data.h5") as file:
        assert all((file[name][:] == whole).all() for name in ["independent", *layouts])
    print("right")
