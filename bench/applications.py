"""Times the same binaries under their own MPIs and under Godwit, on 2 ranks, one a core. Run it on a quiet machine.

Each round runs a case once in every configuration, in a random order. A time is the median over the rounds, and a
difference is the median of the ratios within a round. "whole" is the time from starting the launcher to its end, and
"inner" what the program itself reports for its main loop. Everything runs in a network namespace of its own.
`make programs` installs the applications.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import programs
import progress
from programs import DEBIAN_LIBRARIES, Figures, Run

ABIS = ("standard", "mpich", "openmpi")
CASES = ("latency", "lammps", "petsc", "scalapack", "hpcc")
LATENCY_ROUNDS = 8  # for each round of an application
TIMEOUT = "120"
# The loopback interface carries more than this only if the ranks' messages go over it.
LAUNCH_BYTES = 1 << 20

Words = list[str | Path]


class Launcher(NamedTuple):
    command: Words
    settings: dict[str, str]


def loopback_bytes() -> int:
    return int(Path("/proc/net/dev").read_text().split("lo:")[1].split()[0])


def hydra(path: Path, transport: str) -> Launcher:
    over_tcp = {"MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}
    return Launcher(["timeout", TIMEOUT, path, "-bind-to", "core", "-n", "2"], over_tcp if transport == "tcp" else {})


def open_mpi(path: Path, transport: str, settings: dict[str, str]) -> Launcher:
    options = "--allow-run-as-root --bind-to core -n 2"
    if transport == "tcp":
        options += " --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo"
    return Launcher([path, "--timeout", TIMEOUT, *options.split()], settings)


class Bench(NamedTuple):
    prefix: Path
    cache: Path
    scratch: Path
    transport: str
    rounds: int

    def godwit(self, **settings: str) -> Launcher:
        command: Words = [self.prefix / "bin/mpiexec", "--timeout", TIMEOUT, "--bind-to", "core", "-n", "2"]
        return Launcher(command, settings | {"GODWIT_TRANSPORT": self.transport})

    def case(self, name: str) -> tuple[Run, str, Launcher]:
        """With the name and the launcher of its own MPI."""
        cache, debian, transport = self.cache, self.cache / "debian/usr", self.transport
        if name == "lammps":
            own = open_mpi(cache / "lammps/bin/mpiexec", transport, {})
            return programs.lammps(cache, 10, 500), "conda-forge's Open MPI", own
        if name == "petsc":
            own = hydra(cache / "python/bin/mpiexec", transport)
            return programs.petsc(cache, 300, "-ksp_type cg -pc_type jacobi"), "conda-forge's MPICH", own
        if name == "scalapack":
            own = hydra(debian / "bin/mpiexec.hydra", transport)
            return programs.scalapack(cache, self.scratch, 2, 900, 10), "Debian's MPICH", own
        unpacked = {"OPAL_PREFIX": str(debian), "OPAL_PKGLIBDIR": f"{cache / DEBIAN_LIBRARIES}/openmpi/lib/openmpi3"}
        own = open_mpi(
            debian / "bin/orterun", transport, unpacked | {"OPAL_SYSCONFDIR": str(cache / "debian/etc/openmpi")}
        )
        return programs.hpcc(cache, self.scratch, 2, 600), "Debian's Open MPI", own

    def output(self, launcher: Launcher, command: Words) -> str:
        env = {name: value for name, value in os.environ.items() if not name.startswith("GODWIT_")}
        env |= programs.environment(self.cache, command[0]) | launcher.settings
        return subprocess.check_output(
            [*launcher.command, *command], env=env, cwd=self.scratch, stdin=subprocess.DEVNULL, text=True
        )

    def timed(self, launcher: Launcher, run: Run) -> Figures:
        sent, began = loopback_bytes(), time.perf_counter()
        output = self.output(launcher, run.command)
        whole = time.perf_counter() - began
        if (loopback_bytes() - sent > LAUNCH_BYTES) != (self.transport == "tcp"):
            raise programs.WrongResult(f"{launcher.command} did not keep to {self.transport}")
        return run.judge(output) | {"whole": whole}

    def compare_application(self, name: str) -> None:
        run, own_name, own = self.case(name)
        launchers = {own_name: own, "Godwit": self.godwit()}
        launchers["Godwit, manual progress"] = self.godwit(GODWIT_PROGRESS="manual")
        if name == "hpcc":
            launchers["Godwit, no coalescing"] = self.godwit(GODWIT_COALESCE="off")
        taken = interleave(list(launchers), self.rounds, lambda each: self.timed(launchers[each], run))
        third = {"gups": "RandomAccess, GUP/s"} if name == "hpcc" else {"seconds": "inner, s"}
        print_table(f"{name}, {self.transport}", taken, {"whole": "whole, s"} | third)

    def compare_abis(self) -> None:
        for abi in ABIS:
            wrapper = self.prefix / "bin/mpicc"
            subprocess.run([wrapper, "--abi", abi, "-O2", progress.SOURCE, "-o", self.scratch / abi], check=True)

        def measure(abi: str) -> Figures:
            output = self.output(self.godwit(), [self.scratch / abi, "single", "latency"])
            return {"latency": programs.found(r"^latency (\S+)", output)[0]}

        taken = interleave(list(ABIS), LATENCY_ROUNDS * self.rounds, measure)
        print_table(f"ABIs, {self.transport}", taken, {"latency": "8-byte latency, ns"})


def interleave(names: list[str], rounds: int, measure: Callable[[str], Figures]) -> dict[str, list[Figures]]:
    taken: dict[str, list[Figures]] = {name: [] for name in names}
    for _ in range(rounds):
        for name in random.sample(names, len(names)):
            taken[name].append(measure(name))
    return taken


def print_table(title: str, taken: dict[str, list[Figures]], columns: dict[str, str]) -> None:
    """Each row is compared with the first."""
    first = next(iter(taken.values()))
    print(f"\n{title:26}" + "".join(f"{heading:>21}{'difference (95% interval)':>30}" for heading in columns.values()))
    for name, rounds in taken.items():
        row = f"  {name:24}"
        for key in columns:
            ratios = [one[key] / other[key] - 1 for one, other in zip(rounds, first, strict=True)]
            low, high = progress.median_interval(ratios)
            difference = "" if rounds is first else f"{statistics.median(ratios):+.1%} ({low:+.1%} to {high:+.1%})"
            row += f"{statistics.median(each[key] for each in rounds):21.4g}{difference:>30}"
        print(row.rstrip(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--prefix", type=Path, default=Path("build"), help="Godwit's build or install folder")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/mpi-peers", help="where the programs are")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--transports", nargs="+", choices=["shm", "tcp"], default=["shm", "tcp"])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    programs.network_isolate()
    with tempfile.TemporaryDirectory() as scratch:
        for case in options.cases:
            for transport in options.transports:
                bench = Bench(
                    options.prefix.resolve(), options.cache.resolve(), Path(scratch), transport, options.rounds
                )
                bench.compare_abis() if case == "latency" else bench.compare_application(case)


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError, programs.WrongResult) as error:
        sys.exit(f"applications.py: {error}")
