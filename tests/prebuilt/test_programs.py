"""Programs from Debian and conda-forge, unmodified, on one node and across two."""

import re
from pathlib import Path

import jobs
import programs
import pytest
from places import CACHE, HERE, run_on_godwit

pytestmark = pytest.mark.parametrize("nodes", [1, 2])


def judged(run: programs.Run, nodes: int, ranks: int = 4) -> programs.Figures:
    return run.judge(run_on_godwit(run.command, ranks, nodes))


def test_netpipe(nodes: int) -> None:
    output = run_on_godwit([CACHE / "debian/usr/bin/NPmpich2", "-i", "-u", 1048576, "-n", 5], 2, nodes)
    assert output.count("Integrity check passed") == 36


@pytest.mark.parametrize(("suite", "last"), [("MPI1", "Barrier"), ("NBC", "Ibarrier"), ("RMA", "Compare_and_swap")])
def test_intel_benchmarks(nodes: int, suite: str, last: str) -> None:
    Path("lengths").write_text("4\n8\n65536\n")
    options = ["-msglen", "lengths", "-iter", "3"]
    output = run_on_godwit([CACHE / f"impi_rt/bin/IMB-{suite}", *options], 4, nodes)
    assert f"# Benchmarking {last}" in output
    assert "All processes entering MPI_Finalize" in output


@pytest.mark.parametrize("script", ["uses_mpi4py.py", "uses_h5py.py"])
def test_python(nodes: int, script: str) -> None:
    assert run_on_godwit([CACHE / "python/bin/python", "-m", "mpi4py", HERE / script], 4, nodes) == "right\n"


@pytest.mark.parametrize(("mpi", "abi"), [("mpich", "mpich"), ("openmpi", "openmpi"), ("nowhere", "mpich")])
def test_mpi4py_probes_for_the_abi(nodes: int, mpi: str, abi: str) -> None:
    """As its wheels do, which hold a module for each ABI."""
    script = f"import mpi4py._mpiabi as m; m.LIBMPI_PATH = ['{CACHE}/{mpi}/lib', '']; print(m._get_mpiabi())"
    hosts = ("--launcher", "fork", "--host", "a,b") if nodes == 2 else ()
    script += "; print('/lib/godwit/' in open('/proc/self/maps').read().partition('libmpi.')[0].split()[-1])"
    result = jobs.run(jobs.MPIEXEC, "--timeout", 55, "-n", 2, *hosts, CACHE / "python/bin/python", "-c", script)
    assert (result.status, result.lines) == (0, ["True", "True", abi, abi])


def test_mpi4py_spawns_interpreters(nodes: int) -> None:
    command = [CACHE / "python/bin/python", "-m", "mpi4py", HERE / "uses_futures.py"]
    hosts = ("--launcher", "fork", "--host", "a,b", "--oversubscribe") if nodes == 2 else ()
    assert jobs.run(jobs.MPIEXEC, "--timeout", 55, "-n", 2, *hosts, *command) == (0, "right\n", "")


@pytest.mark.parametrize(
    "options", ["-ksp_type cg", "-pc_type hypre", "-ksp_type preonly -pc_type lu -pc_factor_mat_solver_type mumps"]
)
def test_petsc(nodes: int, options: str) -> None:
    judged(programs.petsc(CACHE, 40, options), nodes)


def test_mpi4py_fft(nodes: int) -> None:
    judged(programs.fft(CACHE, 32, 3), nodes)


def test_scalapack(nodes: int, folder: Path) -> None:
    judged(programs.scalapack(CACHE, folder, 4, 200, 2), nodes)


@pytest.mark.parametrize(("program", "data"), [("xdlu", "LU.dat"), ("xzqr", "QR.dat")])
def test_scalapack_with_its_own_input(nodes: int, program: str, data: str) -> None:
    tests = CACHE / programs.DEBIAN_LIBRARIES / "scalapack/mpich-tests"
    Path(data).symlink_to(tests / data)
    output = run_on_godwit([tests / program], 4, nodes)
    assert programs.found(r"(\d+) tests completed and passed", output)[0] > 0
    assert set(re.findall(r"(\d+) tests completed and failed", output)) == {"0"}


def test_hpcc(nodes: int, folder: Path) -> None:
    judged(programs.hpcc(CACHE, folder, 4, 200), nodes)


def test_lammps(nodes: int) -> None:
    run = programs.lammps(CACHE, 6, 100)
    assert judged(run, nodes)["potential"] == pytest.approx(judged(run, 1, ranks=1)["potential"], rel=1e-9)
