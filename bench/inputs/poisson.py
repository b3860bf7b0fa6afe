"""Solves Poisson's equation on a square with PETSc, for a known solution: poisson.py SIDE "PETSC OPTIONS"."""

import sys
import time

from petsc4py import PETSc  # type: ignore

side = int(sys.argv[1])
PETSc.Options().insertString(sys.argv[2])

matrix = PETSc.Mat().createAIJ([side * side] * 2, nnz=(5, 2))
for row in range(*matrix.getOwnershipRange()):
    y, x = divmod(row, side)
    beside = [(row - side, y > 0), (row - 1, x > 0), (row + 1, x < side - 1), (row + side, y < side - 1)]
    columns = [column for column, inside in beside if inside]
    matrix.setValues(row, [row, *columns], [4.0] + [-1.0] * len(columns))
matrix.assemble()

solution, right = matrix.createVecs()
solution.set(1)
matrix.mult(solution, right)

solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setTolerances(rtol=1e-10)
solver.setFromOptions()
began = time.perf_counter()
solver.solve(right, solution)
seconds = time.perf_counter() - began

solution.shift(-1)
PETSc.Sys.Print(f"error {solution.norm(PETSc.NormType.INFINITY)} seconds {seconds}")
