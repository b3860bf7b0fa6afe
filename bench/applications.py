"""Times the main loops of the same binaries under their own MPIs, Intel MPI and Godwit, on 2 ranks, one a core.

It prints the table of applications in docs/performance.md. Run it on a quiet machine, after `make programs`.
Each round runs a case once under each MPI, in a random order, inside a network namespace that holds only loopback.
A time is the median of what the program itself reports. A speed-up is the median of the ratios within a round, with
its 95% interval, which needs 6 rounds or more. Intel MPI runs only the programs that were built for MPICH.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import launchers
import programs
import progress
from godwit_bench import text
from godwit_bench.jobs import progress_show
from launchers import Launcher
from programs import Run, Words

ABIS = ("standard", "mpich", "openmpi")
TITLES = {
    "openfoam": "OpenFOAM's `icoFoam`",
    "espresso": "Quantum ESPRESSO's `pw.x`",
    "fft": "mpi4py-fft",
    "gromacs": "GROMACS",
    "lammps": "LAMMPS",
    "petsc": "PETSc",
    "scalapack": "ScaLAPACK's LU",
    "hpcc": "HPCC's RandomAccess",
}
OWN, INTEL, GODWIT = "Own MPI", "Intel MPI", "Godwit"
LATENCY_ROUNDS = 8  # for each round of an application
# The loopback interface carries more than this only if the ranks' messages go over it.
LAUNCH_BYTES = 1 << 20

Times = dict[str, list[float]]  # for each configuration, round by round


def loopback_bytes() -> int:
    return int(Path("/proc/net/dev").read_text().split("lo:")[1].split()[0])


class Bench(NamedTuple):
    prefix: Path
    cache: Path
    scratch: Path
    transport: str
    rounds: int

    def case(self, name: str) -> tuple[Run, str, Launcher]:
        """With the name and the launcher of its own MPI. Each but hpcc is sized for about 3 seconds."""
        cache, scratch, transport = self.cache, self.scratch, self.transport
        debians = "Open MPI", launchers.debians_open_mpi(cache, transport)

        def mpich(mpiexec: str) -> tuple[str, Launcher]:
            return "MPICH", launchers.mpich(cache / mpiexec, transport)

        match name:
            case "openfoam":
                return programs.openfoam(cache, scratch, 560), *debians
            case "espresso":
                return programs.espresso(cache), *debians
            case "fft":
                return programs.fft(cache, 32, 17000), *mpich("fft/bin/mpiexec")
            case "gromacs":
                return programs.gromacs(cache, scratch, 1100), *debians
            case "lammps":
                own = launchers.open_mpi(cache / "lammps/bin/mpiexec", transport)
                return programs.lammps(cache, 10, 2200), "Open MPI", own
            case "petsc":
                return programs.petsc(cache, 770, "-ksp_type cg -pc_type jacobi"), *mpich("python/bin/mpiexec")
            case "scalapack":
                return programs.scalapack(cache, scratch, 2, 900, 17, 3), *mpich("debian/usr/bin/mpiexec.hydra")
            case _:
                return programs.hpcc(cache, scratch, 2, 600), *debians

    def output(self, launcher: Launcher, command: Words) -> str:
        env = {name: value for name, value in os.environ.items() if not name.startswith("GODWIT_")}
        env |= programs.environment(self.cache, command[0], with_own_mpi=True) | launcher.settings
        words = [*launcher.command, *command]
        job = subprocess.run(words, env=env, cwd=self.scratch, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        output = job.stdout + job.stderr
        if job.returncode:
            raise programs.WrongResult(f"{' '.join(map(str, words))} ended with {job.returncode}:\n{output[-2000:]}")
        if launcher.banner not in output:
            raise programs.WrongResult(f"{command[0]} did not load {launcher.banner}")
        return output

    def seconds(self, launcher: Launcher, run: Run) -> float:
        sent = loopback_bytes()
        output = self.output(launcher, run.command)
        if (loopback_bytes() - sent > LAUNCH_BYTES) != (self.transport == "tcp"):
            raise programs.WrongResult(f"{launcher.command} did not keep to {self.transport}")
        return run.judge(output)["seconds"]

    def application_row(self, name: str, variants: list[str]) -> list[str]:
        run, own_name, own = self.case(name)
        for command in run.preparation:
            self.output(launchers.godwit(self.prefix, "shm", {}, ranks=1), command)
        each = {OWN: own, GODWIT: launchers.godwit(self.prefix, self.transport, {})}
        if own_name == "MPICH":
            each[INTEL] = launchers.intel_mpi(self.cache, self.transport, self.scratch)
        for variant in variants:
            setting, _, value = variant.partition("=")
            each[variant] = launchers.godwit(self.prefix, self.transport, {setting: value})
        times = self.interleave(name, list(each), self.rounds, lambda one: self.seconds(each[one], run))
        row = [f"{TITLES[name]} ({own_name})" + ", TCP" * (self.transport == "tcp")]
        row += [median(times, one) for one in (OWN, INTEL, GODWIT)]
        return row + [speedup(times, GODWIT, one) for one in (OWN, INTEL, *variants)]

    def latency_row(self) -> list[str]:
        for abi in ABIS:
            wrapper = self.prefix / "bin/mpicc"
            subprocess.run([wrapper, "--abi", abi, "-O2", progress.SOURCE, "-o", self.scratch / abi], check=True)

        def measure(abi: str) -> float:
            launcher = launchers.godwit(self.prefix, self.transport, {})
            output = self.output(launcher, [self.scratch / abi, "single", "latency"])
            return programs.found(r"^latency (\S+)", output)[0]

        times = self.interleave("latency", list(ABIS), LATENCY_ROUNDS * self.rounds, measure)
        row = [self.transport, *(median(times, abi) for abi in ABIS)]
        return row + [speedup(times, ABIS[0], abi) for abi in ABIS[1:]]

    def interleave(self, case: str, names: list[str], rounds: int, measure: Callable[[str], float]) -> Times:
        times: Times = {name: [] for name in names}
        for number in range(rounds):
            progress_show(f"{case}, {self.transport}: round {number + 1} of {rounds}")
            for name in random.sample(names, len(names)):
                times[name].append(measure(name))
        progress_show("")
        return times


def median(times: Times, name: str) -> str:
    return text.number(statistics.median(times[name])) if name in times else ""


def speedup(times: Times, name: str, over: str) -> str:
    if over not in times:
        return ""
    ratios = [other / one for one, other in zip(times[name], times[over], strict=True)]
    low, high = progress.median_interval(ratios)
    return f"{statistics.median(ratios):.2f} ({low:.2f} to {high:.2f})"


def row_print(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heading_print(cells: list[str]) -> None:
    row_print(cells)
    print("|---|" + "--:|" * (len(cells) - 1), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--prefix", type=Path, default=Path("build"), help="Godwit's build or install folder")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/mpi-peers", help="where the programs are")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--transports", nargs="+", choices=["shm", "tcp"], default=["shm"])
    parser.add_argument(
        "--cases",
        nargs="+",
        choices=[*TITLES, "latency"],
        default=[name for name in TITLES if name != "hpcc"],
        help="by default all but hpcc and latency, which compares Godwit's ABIs in a table of its own",
    )
    parser.add_argument(
        "--variants",
        nargs="+",
        default=[],
        metavar="SETTING=VALUE",
        help="also compare Godwit with itself under each of these, such as GODWIT_PROGRESS=manual",
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if not all(variant.startswith("GODWIT_") and "=" in variant for variant in options.variants):
        parser.error("--variants takes Godwit's settings, such as GODWIT_PROGRESS=manual")
    programs.network_isolate()

    def bench(transport: str) -> Bench:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        return Bench(options.prefix.resolve(), options.cache.resolve(), folder, transport, options.rounds)

    applications = [name for name in options.cases if name in TITLES]
    with tempfile.TemporaryDirectory() as scratch:
        if applications:
            times = [f"{name}, s" for name in (OWN, INTEL, GODWIT)]
            others = [f"Over {name}" for name in (INTEL, *options.variants)]
            heading_print(["Program", *times, "Speed-up over own", *others])
        for name in applications:
            for transport in options.transports:
                row_print(bench(transport).application_row(name, options.variants))
        if "latency" in options.cases:
            print()
            others = [f"Speed-up of {ABIS[0]} over {abi}" for abi in ABIS[1:]]
            heading_print(["Latency of 8 bytes", *(f"{abi}, ns" for abi in ABIS), *others])
            for transport in options.transports:
                row_print(bench(transport).latency_row())


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError, programs.WrongResult) as error:
        sys.exit(f"applications.py: {error}")
