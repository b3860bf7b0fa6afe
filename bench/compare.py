"""Runs godwit-bench's latency, rate, progress and exchange on Godwit and on other MPIs, then times the start of a job.

It prints the first table of docs/performance.md, and can draw its picture. Each round runs every job once, in a random
order, inside a network namespace that holds only loopback. Run it on a quiet machine with two cores or more.
`tools/install-programs CACHE openmpi mpich mvapich impi_rt` installs the other MPIs.
"""

import argparse
import dataclasses
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import plot
import programs
from godwit_bench import BenchError, cases, results, text
from godwit_bench.jobs import Launcher, Session, progress_show

HERE = Path(__file__).resolve().parent
PEERS = {"openmpi": "Open MPI", "mpich": "MPICH", "mvapich": "MVAPICH", "impi_rt": "Intel MPI"}
SIZES = [8**i for i in range(8)]
TIMEOUT = 120
DEFAULT_PROGRESS = cases.each_value("GODWIT_PROGRESS", "{}", "independent")
CASES = [
    dataclasses.replace(case, variants=DEFAULT_PROGRESS) if case.name == "progress" else case
    for case in cases.CASES
    if case.name in ("latency", "rate", "progress", "exchange")
]


class Row(NamedTuple):
    title: str
    transport: str
    case: str
    series: tuple[str, str]  # of another MPI, and of Godwit
    size: int
    column: str
    scale: float = 1


STREAM, UNCOALESCED = ("1 pair", "1 pair, coalescing on"), ("1 pair", "1 pair, coalescing off")
BUSY = ("busy receiver", "busy receiver, independent")
ROWS = [
    Row("Latency of 8 bytes, µs", "shm", "latency", ("", ""), 8, "Latency (us)"),
    Row("Latency of 256 KiB, µs", "shm", "latency", ("", ""), 256 << 10, "Latency (us)"),
    Row("Exchange of 32 KiB of fresh data, µs", "shm", "exchange", ("", ""), 32 << 10, "Exchange (us)"),
    Row("8-byte messages, millions a second", "shm", "rate", STREAM, 8, "Messages/s", 1e-6),
    Row("2 MiB messages, GB/s", "shm", "rate", STREAM, 2 << 20, "MB/s", 1e-3),
    Row("1 MiB to a rank that computes for 5 ms, µs", "shm", "progress", BUSY, 1 << 20, "Wait (us)"),
    Row("TCP: latency of 8 bytes, µs", "tcp", "latency", ("", ""), 8, "Latency (us)"),
    Row("TCP: 8-byte messages, millions a second", "tcp", "rate", STREAM, 8, "Messages/s", 1e-6),
    Row("The same with Godwit's coalescing off", "tcp", "rate", UNCOALESCED, 8, "Messages/s", 1e-6),
    Row("TCP: 1 MiB to a rank that computes, µs", "tcp", "progress", BUSY, 1 << 20, "Wait (us)"),
]


class Library:
    """One MPI: its programs, how it starts them, and what they have measured."""

    def __init__(self, name: str, prefix: Path, scratch: Path) -> None:
        self.name, self.prefix, self.scratch = name, prefix, scratch
        self.label = PEERS.get(name, "Godwit")
        self.startups: list[float] = []
        self.memories: list[float] = []
        self.compile("measure", *sorted(HERE.glob("measure/*.c")))
        self.compile("startup", HERE / "startup.c")
        self.sessions = {each: Session(self.launcher("measure", each, 2), 2, SIZES) for each in ("shm", "tcp")}
        for transport, session in self.sessions.items():
            for case in CASES:
                session.add(case, [])
            session.jobs = [job for job in session.jobs if job.transport.name.endswith(transport) or name in PEERS]

    def compile(self, program: str, *sources: Path) -> None:
        output = ["-O2", *map(str, sources), "-o", f"{self.scratch}/{program}-{self.name}"]
        # Intel's package has no header, and MPICH's ABI.
        home = self.prefix.with_name("mpich") if self.name == "impi_rt" else self.prefix
        peer = ["cc", *output, f"-I{home}/include", f"-L{home}/lib", f"-Wl,-rpath-link,{home}/lib", "-lmpi"]
        subprocess.run(peer if self.name in PEERS else [f"{home}/bin/mpicc", *output], check=True)

    def launcher(self, program: str, transport: str, ranks: int) -> Launcher:
        """Ranks are bound to cores where they fit. Where they do not, Intel MPI is told to yield, as Open MPI does."""
        prefix, over_tcp, fits = self.prefix, transport == "tcp", ranks <= len(os.sched_getaffinity(0))
        variables = [f"LD_LIBRARY_PATH={prefix}/lib", f"PATH={prefix}/bin:{os.environ['PATH']}"]
        settings, flags = "", "-launcher fork -hosts 127.0.0.1"
        if self.name == "openmpi":
            flags = "--allow-run-as-root --oversubscribe"
            flags += " --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo" * over_tcp
        elif self.name == "impi_rt":
            variables += [f"I_MPI_ROOT={prefix}", f"FI_PROVIDER_PATH={prefix}/lib"]
            settings = f"FI_PROVIDER=tcp I_MPI_FABRICS={'ofi' if over_tcp else 'shm'}"
            settings += " I_MPI_THREAD_YIELD=2 I_MPI_SPIN_COUNT=1" * (not fits)
        elif self.name in PEERS:
            settings = "MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp" * over_tcp
            flags += " -bind-to core" * fits
        else:
            variables, flags = [], ""
        command = ["env", *variables, *settings.split(), f"{prefix}/bin/mpiexec", *flags.split()]
        return Launcher(command, f"{self.scratch}/{program}-{self.name}", TIMEOUT)

    def start(self, ranks: int) -> None:
        launcher, began = self.launcher("startup", "shm", ranks), time.perf_counter()
        launcher.run(ranks, [], {})
        self.startups.append(1e3 * (time.perf_counter() - began))
        if not self.memories:
            figures = self.launcher("measure", "shm", ranks).run(ranks, ["memory"], {})["figure"]
            self.memories.append(float(figures[-1].rpartition("\t")[2]))

    def steps(self, ranks: int) -> list[Callable[[], None]]:
        jobs = [partial(session.run_job, job) for session in self.sessions.values() for job in session.jobs]
        return [*jobs, partial(self.start, ranks)]

    def run(self, transport: str) -> results.Run:
        return dataclasses.replace(self.sessions[transport].pool(), label=self.label)

    def cell(self, row: Row) -> str:
        lines = [line for table in self.run(row.transport).tables if table.case == row.case for line in table.rows]
        figures = [line.figures[row.column] for line in lines if line.series in row.series and line.x == row.size]
        return text.number(figures[0].median * row.scale) if figures and figures[0].median else "failed"


def table_print(libraries: list[Library], ranks: int) -> None:
    lines = [["Case", *(each.label for each in libraries)]]
    lines += [[row.title, *(each.cell(row) for each in libraries)] for row in ROWS]
    lines += [
        [f"Start and end of {ranks} ranks, ms", *(text.number(statistics.median(each.startups)) for each in libraries)],
        ["Memory of each after traffic, MiB", *(text.number(each.memories[0]) for each in libraries)],
    ]
    heading, *rows = (f"| {' | '.join(line)} |" for line in lines)
    print(heading, "|---|" + "--:|" * len(libraries), *rows, sep="\n")
    for library in libraries:
        for transport in library.sessions:
            for note in (note for table in library.run(transport).tables for note in table.notes):
                print(f"{library.label}, {transport}: {note}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--prefix", type=Path, default=Path("build"), help="Godwit's build or install folder")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/mpi-peers", help="where the others are")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--ranks", type=int, default=32, help="the size of the job whose start is timed")
    parser.add_argument("--plot", type=Path, metavar="OUTPUT.svg", help="draw the figures of shared memory")
    options = parser.parse_args()
    if options.rounds < 1 or options.ranks < 1:
        parser.error("--rounds and --ranks must be 1 or more")
    programs.network_isolate()
    for name in [name for name in os.environ if name.startswith("GODWIT_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as scratch:
        prefixes = {"godwit": options.prefix} | {name: options.cache / name for name in options.peers}
        libraries = [Library(name, prefix.resolve(), Path(scratch)) for name, prefix in prefixes.items()]
        steps = [step for library in libraries for step in library.steps(options.ranks)]
        for number in range(options.rounds):
            progress_show(f"round {number + 1} of {options.rounds}")
            for step in random.sample(steps, len(steps)):
                step()
    progress_show("")
    table_print(libraries, options.ranks)
    if options.plot:
        plot.save([library.run("shm") for library in libraries], options.plot)


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError, BenchError) as error:
        sys.exit(f"compare.py: {error}")
