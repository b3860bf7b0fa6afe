"""Applications that were built for other MPIs: where tools/install-programs puts them, their inputs and their checks.

Each function writes its input to a working folder and says how to run it there.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

INPUTS = Path(__file__).resolve().with_name("inputs")
DEBIAN_LIBRARIES = "debian/usr/lib/x86_64-linux-gnu"
APPLICATIONS = "applications/usr"

Figures = dict[str, float]
Words = list[str | Path]


class WrongResult(Exception):
    pass


class Run(NamedTuple):
    command: Words
    judge: Callable[[str], Figures]  # takes the output; gives the program's own figures or raises WrongResult
    preparation: tuple[Words, ...] = ()  # commands to run first, once, on one rank


def network_isolate() -> None:
    """Other MPIs listen on every interface, so this starts the script again in a namespace that has only loopback."""
    if not os.environ.pop("BENCH_ISOLATED", ""):
        unshare = ["unshare", "--net"] + ["--map-root-user"] * (os.geteuid() != 0)
        os.execvpe(unshare[0], [*unshare, sys.executable, "-B", *sys.argv], os.environ | {"BENCH_ISOLATED": "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def unpacked(cache: Path) -> dict[str, str]:
    """Where the parts of Debian's applications are. Their own MPIs are not among them."""
    usr = cache / APPLICATIONS
    return {
        "LD_LIBRARY_PATH": f"{usr}/lib:{usr}/lib/x86_64-linux-gnu",
        "PYTHONPATH": f"{usr}/lib/python3/dist-packages",
        "R_LIBS": f"{usr}/lib/R/site-library",
        "WM_PROJECT_DIR": f"{usr}/share/openfoam",
        "GMXLIB": f"{usr}/share/gromacs/top",
    }


def environment(cache: Path, program: str | Path, with_own_mpi: bool = False) -> dict[str, str]:
    """Debian's packages are unpacked outside the loader's path. Threads would compete with the other ranks."""
    variables = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS"), "1")
    if Path(program).is_relative_to(cache / "debian"):
        variables["LD_LIBRARY_PATH"] = str(cache / DEBIAN_LIBRARIES)
    elif Path(program).is_relative_to(cache / APPLICATIONS):
        variables |= unpacked(cache)
        variables["LD_LIBRARY_PATH"] += f":{cache / DEBIAN_LIBRARIES}" * with_own_mpi
    return variables


def found(pattern: str, text: str) -> list[float]:
    """The numbers in the last match's groups."""
    matches = list(re.finditer(pattern, text, re.MULTILINE))
    if not matches:
        raise WrongResult(f"nothing matches {pattern!r} in:\n{text[-2000:]}")
    return [float(group) for group in matches[-1].groups()]


def at_most(limit: float, value: float, name: str) -> None:
    if not value <= limit:
        raise WrongResult(f"{name} is {value}, above {limit}")


def near(expected: float, margin: float, value: float, name: str) -> None:
    if not abs(value - expected) <= margin:
        raise WrongResult(f"{name} is {value}, not within {margin} of {expected}")


def grid(ranks: int) -> tuple[int, int]:
    rows = max(each for each in range(1, ranks + 1) if ranks % each == 0 and each * each <= ranks)
    return rows, ranks // rows


def openfoam(cache: Path, folder: Path, steps: int) -> Run:
    """A lid drives the flow in a square cavity of 60 by 60 cells, on 2 ranks, until it is nearly steady."""

    def judge(_: str) -> Figures:
        ends = [folder / f"processor{rank}/1" for rank in range(2)]
        fields = "".join((end / "U").read_text() for end in ends)
        profile = (ends[0] / "uniform/profiling").read_text()
        for end in ends:
            shutil.rmtree(end)
        # In slow steady flow, the fluid under the vortex returns at 0.21 of the lid's speed.
        near(-0.21, 0.005, min(map(float, re.findall(r"(?m)^\((\S+) \S+ \S+\)$", fields))), "the return flow")
        return {"seconds": found(r'"time\.run\(\)[^}]*?totalTime +(\S+);', profile)[0]}

    shutil.copytree(INPUTS / "cavity", folder, dirs_exist_ok=True)
    (folder / "system/steps").write_text(f"steps {steps};\n")
    tools = cache / APPLICATIONS / "bin"
    return Run([tools / "icoFoam", "-parallel"], judge, ([tools / "blockMesh"], [tools / "decomposePar"]))


def espresso(cache: Path) -> Run:
    """The ground state of silicon. With one pool of k-points, the ranks share every Fourier transform."""

    def judge(output: str) -> Figures:
        found(r"convergence has been achieved", output)
        energy = found(r"^! +total energy += +(\S+) Ry", output)[0]
        # Open MPI gives this with our pseudopotential.
        near(-15.81728, 1e-4, energy, "the energy of two atoms, in Ry,")
        return {"seconds": found(r"^ +electrons +:.*CPU +(\S+)s WALL", output)[0]}

    tools = cache / APPLICATIONS / "bin"
    command: Words = [tools / "pw.x", "-nk", "1", "-ndiag", "1", "-in", INPUTS / "silicon.pw"]
    return Run(command, judge, ([tools / "ld1.x", "-in", INPUTS / "silicon.ld1"],))


def fft(cache: Path, side: int, repeats: int) -> Run:
    def judge(output: str) -> Figures:
        error, seconds = found(r"^error (\S+) seconds (\S+)", output)
        at_most(1e-9, error, "the error")
        return {"seconds": seconds}

    return Run([cache / "fft/bin/python", INPUTS / "transform.py", str(side), str(repeats)], judge)


def gromacs(cache: Path, folder: Path, steps: int) -> Run:
    """1,728 molecules of SPC/E water: eight of GROMACS's own boxes."""

    def judge(_: str) -> Figures:
        report = folder / "md.log"
        log = report.read_text()
        report.unlink()
        potential = found(r"Coul\. recip\. +Potential\n(?: +\S+){4} +(\S+)", log)[0] / 1728
        near(-46.7, 1, potential, "the energy of a molecule, in kJ/mol,")
        return {"seconds": found(r"^ +Time: +\S+ +(\S+)", log)[0]}

    gmx = cache / APPLICATIONS / "bin/gmx_mpi"
    stack: Words = [
        gmx,
        "genconf",
        "-f",
        cache / APPLICATIONS / "share/gromacs/top/spc216.gro",
        "-nbox",
        "2",
        "-o",
        "conf.gro",
    ]
    assemble: Words = [gmx, "grompp", "-f", INPUTS / "water.mdp", "-p", INPUTS / "water.top"]
    # Balancing and tuning would make the work depend on the timing.
    options = f"-nsteps {steps} -nobackup -noconfout -pin off -dlb no -notunepme".split()
    return Run([gmx, "mdrun", *options], judge, (stack, assemble))


def lammps(cache: Path, cells: int, steps: int) -> Run:
    def judge(output: str) -> Figures:
        drift, potential = found(r"^drift (\S+) potential (\S+)", output)
        at_most(1e-3, drift, "the drift of the energy")
        return {"seconds": found(r"^Loop time of (\S+)", output)[0], "potential": potential}

    options = f"-log none -nocite -var cells {cells} -var steps {steps}".split()
    return Run([cache / "lammps/bin/lmp", "-in", INPUTS / "liquid.lammps", *options], judge)


def petsc(cache: Path, side: int, options: str) -> Run:
    def judge(output: str) -> Figures:
        error, seconds = found(r"^error (\S+) seconds (\S+)", output)
        at_most(1e-6, error, "the error")
        return {"seconds": seconds}

    return Run([cache / "python/bin/python", INPUTS / "poisson.py", str(side), options], judge)


def scalapack(cache: Path, folder: Path, ranks: int, order: int, repeats: int, passes: int = 1) -> Run:
    """The driver's memory is fixed, and holds an order of about 900 on 2 ranks. It takes up to 20 repeats.

    It solves them all for each block size, so the one size is listed once for each pass.
    """

    def judge(output: str) -> Figures:
        found(rf"^ +{repeats * passes} tests completed and passed", output)
        times = re.findall(r"(?m)^WALL(?: +\d+){7} +(\S+) +(\S+)", output)
        return {"seconds": sum(float(factor) + float(solve) for factor, solve in times)}

    rows, columns = grid(ranks)
    # Two titles and the output; then counts and values for M and N, the block, right-hand sides and their block, the
    # grid; the threshold; no condition numbers.
    lines = [
        "'LU'",
        "'MPI'",
        "'LU.out'",
        6,
        repeats,
        f"{order} " * repeats,
        f"{order} " * repeats,
        passes,
        "32 " * passes,
        1,
        1,
        1,
        1,
        1,
        rows,
        columns,
        1.0,
        "F",
    ]
    (folder / "LU.dat").write_text("".join(f"{line}\n" for line in lines))
    return Run([cache / DEBIAN_LIBRARIES / "scalapack/mpich-tests/xdlu"], judge)


def hpcc(cache: Path, folder: Path, ranks: int, order: int) -> Run:
    report = folder / "hpccoutf.txt"

    def judge(_: str) -> Figures:
        text = report.read_text()
        report.unlink()
        found(r"^Success=1$", text)
        at_most(0.01, found(r"^MPIRandomAccess_ErrorsFraction=(\S+)", text)[0], "RandomAccess's share of errors")
        return {"seconds": found(r"^MPIRandomAccess_time=(\S+)", text)[0]}

    text = (cache / "debian/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    for name, value in zip(("Ns", "Ps", "Qs"), (order, *grid(ranks)), strict=True):
        text = re.sub(rf"(?m)^\d+(?= +{name}$)", str(value), text)
    (folder / "hpccinf.txt").write_text(text)
    return Run([cache / "debian/usr/bin/hpcc"], judge)
