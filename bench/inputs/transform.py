"""Transforms a cube of points back and forth with mpi4py-fft, and compares with NumPy: transform.py SIDE REPEATS."""

import sys
import time

import numpy
from mpi4py import MPI  # type: ignore
from mpi4py_fft import PFFT  # type: ignore

side, repeats = map(int, sys.argv[1:])
world = MPI.COMM_WORLD
whole = numpy.random.default_rng(1).random((side,) * 3)
plan = PFFT(world, whole.shape, dtype=float)
own = whole[plan.local_slice(False)]

# The first round trip is left out of the time. Each starts from the last one's result, so an error in any remains.
points = plan.backward(plan.forward(own))
world.Barrier()
began = time.perf_counter()
for _ in range(repeats):
    points = plan.backward(plan.forward(points))
seconds = time.perf_counter() - began

error = abs(points - own).max()
spectrum = numpy.fft.rfftn(whole, norm="forward")[plan.local_slice(True)]
error = numpy.max(world.allgather(error + abs(plan.forward(points) - spectrum).max()))
if world.rank == 0:
    print(f"error {error} seconds {seconds}")
