"""Debian's applications, interpreters and libraries, where the MPI that they were built for is nowhere to be found."""

import itertools
import re
import shutil
from pathlib import Path

import pytest
from jobs import MPIEXEC, PREFIX, Word, run
from places import CACHE, DEBIAN, HERE, run_on_godwit
from programs import APPLICATIONS, found, unpacked

USR = CACHE / APPLICATIONS
LIBRARIES = USR / "lib/x86_64-linux-gnu"
INPUTS = HERE / "inputs"
UNPACKED = unpacked(CACHE)

on_nodes = pytest.mark.parametrize("nodes", [1, 2])


def prepare(program: str, *words: Word) -> None:
    result = run(MPIEXEC, "--timeout", 55, "-n", 1, USR / "bin" / program, *words, env=UNPACKED)
    assert result.status == 0, result.output[-2000:] + result.errors


@on_nodes
def test_rmpi(nodes: int) -> None:
    assert run_on_godwit(["Rscript", HERE / "uses_rmpi.R"], 4, nodes, **UNPACKED) == "right\n"


@on_nodes
def test_debians_mpi4py(nodes: int) -> None:
    command: list[Word] = ["/usr/bin/python3", "-m", "mpi4py", HERE / "uses_mpi4py.py"]
    assert run_on_godwit(command, 4, nodes, **UNPACKED) == "right\n"


@on_nodes
def test_openfoam_behind_a_wrapper_script(nodes: int) -> None:
    """Heat flows steadily along a rod of 20 by 2 by 2 cells, so the temperature is the distance from the cold end."""
    shutil.copytree(INPUTS / "rod", ".", dirs_exist_ok=True)
    prepare("blockMesh")
    prepare("decomposePar")
    Path("wrapper").write_text('#!/bin/bash\nexport LD_LIBRARY_PATH=$1 LD_PRELOAD=libm.so.6\nshift\nnice "$@"\n')
    Path("wrapper").chmod(0o755)
    with_its_mpi = f"{DEBIAN}:{UNPACKED['LD_LIBRARY_PATH']}"
    run_on_godwit(["./wrapper", with_its_mpi, USR / "bin/laplacianFoam", "-parallel"], 4, nodes, **UNPACKED)
    prepare("reconstructPar")
    field = re.findall(r"internalField[^(]*\(([^)]*)\)", Path("1/T").read_text())[0]
    assert [float(word) for word in field.split()] == pytest.approx([(cell + 0.5) / 20 for cell in range(20)] * 4)


@on_nodes
def test_quantum_espresso(nodes: int) -> None:
    """In the local density approximation a hydrogen molecule has about -2.27 Ry, and less with few plane waves."""

    def energy(ranks: int, nodes: int) -> float:
        output = run_on_godwit(command, ranks, nodes, **UNPACKED)
        assert found(r"running on +(\d+) processors", output) == [ranks]
        return found(r"^! +total energy += +(\S+) Ry", output)[0]

    command: list[Word] = [USR / "bin/pw.x", "-ndiag", 1, "-in", INPUTS / "hydrogen.pw"]
    prepare("ld1.x", "-in", INPUTS / "hydrogen.ld1")
    alone = energy(1, 1)
    assert alone == pytest.approx(-2.27, abs=0.05)
    assert energy(4, nodes) == pytest.approx(alone, abs=1e-7)


@on_nodes
def test_gromacs(nodes: int) -> None:
    def energies(ranks: int, nodes: int) -> list[float]:
        run_on_godwit([USR / "bin/gmx_mpi", "mdrun", "-nobackup", "-pin", "off"], ranks, nodes, **UNPACKED)
        log = Path("md.log").read_text()
        assert found(r"^Using (\d+) MPI process", log) == [ranks]
        return found(r"Potential +Kinetic En\. +Total Energy\n(?: +\S+){2} +(\S+) +(\S+) +(\S+)", log)

    places = itertools.product([0.4 * step for step in range(10)], repeat=3)
    atoms = [f"{i:5}Ar      Ar{i:5}{x:8.3f}{y:8.3f}{z:8.3f}\n" for i, (x, y, z) in enumerate(places, 1)]
    Path("conf.gro").write_text(f"Argon\n1000\n{''.join(atoms)}4 4 4\n")
    prepare("gmx_mpi", "grompp", "-f", INPUTS / "argon.mdp", "-p", INPUTS / "argon.top")
    assert energies(4, nodes) == pytest.approx(energies(1, 1), rel=1e-4)


@pytest.mark.parametrize(
    ("wrapper", "abi", "source", "libraries"),
    [
        ("mpicc", "openmpi", "uses_pnetcdf.c", "-lpnetcdf"),
        ("mpicxx", "openmpi", "uses_pnetcdf.cc", "-lpnetcdf"),
        ("mpifort", "openmpi", "uses_pnetcdf.f90", "-lpnetcdf"),
        ("mpicc", "mpich", "uses_hdf5.c", "-lhdf5_mpich"),
        ("mpifort", "mpich", "uses_hdf5.f90", "-lhdf5_mpich_fortran"),
    ],
)
def test_rebuilding_with_a_distributions_library(wrapper: str, abi: str, source: str, libraries: str) -> None:
    """Here the library's own MPI is on the search path, as it would be once installed."""
    env = {"LD_LIBRARY_PATH": f"{DEBIAN}:{LIBRARIES}"}
    headers = (USR / "include", USR / "include/hdf5/mpich", LIBRARIES / "fortran/gfortran-mod-15")
    flags = [*(f"-I{folder}" for folder in headers), f"-L{DEBIAN}", f"-L{LIBRARIES}", *libraries.split()]
    assert run(PREFIX / "bin" / wrapper, "--abi", abi, HERE / source, *flags, "-o", "own", env=env) == (0, "", "")
    assert run("./own", env=env | {"GODWIT_STATS": "."}) == (0, "right\n", "")
    assert Path("rank-0.json").exists()
    assert [run_on_godwit(["./own"], 4, nodes, **env) for nodes in (1, 2)] == ["right\n"] * 2
