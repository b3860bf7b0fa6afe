"""Applications that were built for other MPIs: where tools/install-programs puts them, their inputs and their checks.

Each function writes its input to a working folder and says how to run it there.
"""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

INPUTS = Path(__file__).resolve().with_name("inputs")
DEBIAN_LIBRARIES = "debian/usr/lib/x86_64-linux-gnu"

Figures = dict[str, float]


class WrongResult(Exception):
    pass


class Run(NamedTuple):
    command: list[str | Path]
    judge: Callable[[str], Figures]  # takes the output; gives the program's own figures or raises WrongResult


def network_isolate() -> None:
    """Other MPIs listen on every interface, so this starts the script again in a namespace that has only loopback."""
    if not os.environ.pop("BENCH_ISOLATED", ""):
        unshare = ["unshare", "--net"] + ["--map-root-user"] * (os.geteuid() != 0)
        os.execvpe(unshare[0], [*unshare, sys.executable, "-B", *sys.argv], os.environ | {"BENCH_ISOLATED": "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def environment(cache: Path, program: str | Path) -> dict[str, str]:
    """Debian's packages are unpacked outside the loader's path. Threads would compete with the other ranks."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS"), "1")
    is_debians = Path(program).is_relative_to(cache / "debian")
    return threads | ({"LD_LIBRARY_PATH": str(cache / DEBIAN_LIBRARIES)} if is_debians else {})


def found(pattern: str, text: str) -> list[float]:
    """The numbers in the last match's groups."""
    matches = list(re.finditer(pattern, text, re.MULTILINE))
    if not matches:
        raise WrongResult(f"nothing matches {pattern!r} in:\n{text[-2000:]}")
    return [float(group) for group in matches[-1].groups()]


def at_most(limit: float, value: float, name: str) -> None:
    if not value <= limit:
        raise WrongResult(f"{name} is {value}, above {limit}")


def grid(ranks: int) -> tuple[int, int]:
    rows = max(each for each in range(1, ranks + 1) if ranks % each == 0 and each * each <= ranks)
    return rows, ranks // rows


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


def scalapack(cache: Path, folder: Path, ranks: int, order: int, repeats: int) -> Run:
    """The driver's memory is fixed, and holds an order of about 900 on 2 ranks. It takes up to 20 problems."""

    def judge(output: str) -> Figures:
        found(rf"^ +{repeats} tests completed and passed", output)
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
        1,
        32,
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
        return {"gups": found(r"^MPIRandomAccess_GUPs=(\S+)", text)[0]}

    text = (cache / "debian/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    for name, value in zip(("Ns", "Ps", "Qs"), (order, *grid(ranks)), strict=True):
        text = re.sub(rf"(?m)^\d+(?= +{name}$)", str(value), text)
    (folder / "hpccinf.txt").write_text(text)
    return Run([cache / "debian/usr/bin/hpcc"], judge)
