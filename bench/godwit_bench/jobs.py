"""Runs the jobs in rounds, and pools their figures.

A machine's speed drifts, so a variant that ran all at once would be compared with another moment as much as with
another setting. Each round therefore runs every job once, briefly and in a new order.
"""

import os
import random
import re
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from . import BenchError
from .cases import SOFTWARE_DEVICES, SOFTWARE_PROVIDERS, Case, Variant, fabrics, transports
from .results import Figure, Row, Run, Table
from .text import printable

LEAST_PEER_RANKS = 8
GRACE_SECONDS = 5

Facts = dict[str, list[str]]


@dataclass
class Launcher:
    command: list[str]
    program: str
    timeout: float

    def run(self, ranks: int | None, arguments: list[str], settings: dict[str, str]) -> Facts:
        """The lines that the program printed for the driver, by kind."""
        command = [*self.command, *(["-n", str(ranks)] if ranks else []), self.program, *arguments]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, env=os.environ | settings, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
        ) as job:
            try:
                output, errors = (data.decode(errors="replace") for data in job.communicate(timeout=self.timeout))
            except subprocess.TimeoutExpired:
                raise BenchError(f"the job did not end in {self.timeout:g} s. Give it more with --timeout.") from None
            finally:
                # A launcher that is killed outright cannot end its ranks.
                job.terminate()
                try:
                    job.wait(GRACE_SECONDS)
                except subprocess.TimeoutExpired:
                    job.kill()
        if job.returncode:
            raise BenchError(
                f"the job ended with status {job.returncode}: {' '.join((errors or output).split())[:600]}"
            )
        facts: Facts = defaultdict(list)
        for line in output.split("\n"):
            kind, _, rest = line.partition("measured\t")[2].partition("\t")
            facts[kind].append(rest)
        return facts


@dataclass
class Job:
    case: Case
    table: Table
    transport: Variant
    variant: Variant
    figures: list[str] = field(default_factory=list)
    is_dropped: bool = False

    def name(self) -> str:
        return ", ".join(filter(None, (self.case.name, self.transport.name, self.variant.name)))

    def drop(self, verdict: str, reason: object) -> None:
        self.table.notes.append(f"{verdict} ({self.name()}): {reason}")
        self.figures.clear()
        self.is_dropped = True


class Session:
    def __init__(self, launcher: Launcher, ranks: int | None, sizes: list[int]) -> None:
        self.launcher, self.sizes = launcher, [str(size) for size in sizes]
        self.jobs: list[Job] = []
        self.has_failed = False
        self.facts = launcher.run(ranks, ["job"], {})
        if not ranks and len(self.facts["host"]) == 1:
            self.facts = launcher.run(2, ["job"], {})
        self.ranks, self.ranks_are_chosen = len(self.facts["host"]), bool(ranks)
        if len(self.facts["library"]) != 1 or self.ranks < 2:
            raise BenchError(
                "the launcher did not start one job of two ranks or more. Give --mpiexec and --mpicc of one MPI."
            )
        self.nodes = int(self.facts["nodes"][0])
        library = " ".join(self.facts["library"][0].split())
        self.record = Run(
            label=re.split(r",| \(", library)[0],
            date=datetime.now().astimezone().isoformat(timespec="seconds"),
            library=library,
            hosts=list(dict.fromkeys(self.facts["host"])),
            launcher=shlex.join(launcher.command),
            settings={name: value for name, value in os.environ.items() if name.startswith("GODWIT_")},
            rounds=0,
            tables=[],
        )

    def add(self, case: Case, providers: list[str]) -> None:
        is_godwit = self.record.library.startswith("Godwit")
        table = Table(case.name, case.title, case.x_name, self.ranks, list(case.plotted), [], [])
        self.record.tables.append(table)
        if case.on_pair and self.nodes == 1:
            table.ranks = 2
        if not is_godwit:
            self.jobs.append(Job(case, table, Variant(), Variant()))
        else:
            for transport in transports(self.nodes, os.environ.get("GODWIT_TRANSPORT", "")):
                self.jobs += [Job(case, table, transport, variant) for variant in case.variants]
        if case.name == "peers" and is_godwit:
            variants = fabrics(providers, self.facts["device"])
            self.jobs += [Job(case, table, Variant("ofi", {"GODWIT_TRANSPORT": "ofi"}), each) for each in variants]
            if not variants:
                table.notes.append(
                    "Skipped (RC, UD and fabric matching): there is no RDMA device. "
                    "To emulate them, add --providers 'tcp;ofi_rxm,udp;ofi_rxd'."
                )
            if self.nodes == 1 and not self.ranks_are_chosen and self.ranks < LEAST_PEER_RANKS:
                table.ranks = LEAST_PEER_RANKS
                table.notes.append(f"These {table.ranks} ranks share {self.ranks} slots, so times include their turns.")

    def run_job(self, job: Job) -> None:
        settings = job.transport.settings | job.variant.settings
        try:
            facts = self.launcher.run(job.table.ranks, [job.case.name, *self.sizes], settings)
        except BenchError as error:
            job.drop("Failed", error)
            self.has_failed = True
            return
        job.figures += facts["figure"]
        if facts["providers"] and not self.record.rounds:
            job.table.notes.append(self.path_describe(job, facts["providers"][0]))
        if job.variant.settings.get("GODWIT_PROGRESS") == "offload" and not facts["offloaded"]:
            job.drop("Skipped", "no core is spare for a polling thread. GODWIT_OFFLOAD_CPU can name one.")

    def path_describe(self, job: Job, providers: str) -> str:
        allowed = job.transport.name
        is_local = self.nodes == 1 and ("shm" in allowed or allowed == "auto")
        if is_local or not providers or ("ofi" not in allowed and allowed not in ("", "auto")):
            return f"No fabric ({job.name()}): it ran on {'shared memory' if is_local else 'TCP'}."
        emulated = providers.partition(";")[0] in SOFTWARE_PROVIDERS or (
            providers.startswith("verbs") and all(each.startswith(SOFTWARE_DEVICES) for each in self.facts["device"])
        )
        has_rdma = any(not line.endswith("\t0") for line in job.figures if "\tRDMA " in line)
        return (
            f"Provider ({job.name()}): {'emulated ' * emulated}{providers}, {'with' if has_rdma else 'without'} RDMA."
        )

    def run_rounds(self, rounds: int, seconds: float) -> None:
        """The first round always runs, and another only if it should end in time."""
        start, last = time.monotonic(), 0.0
        while self.record.rounds < rounds and (not last or time.monotonic() - start + last < seconds):
            began = time.monotonic()
            jobs = [job for job in self.jobs if not job.is_dropped]
            for index, job in enumerate(random.sample(jobs, len(jobs)), 1):
                step = f"{time.monotonic() - start:3.0f} s, round {self.record.rounds + 1}, job {index} of {len(jobs)}"
                progress_show(f"{step}: {job.name()}")
                self.run_job(job)
            last = time.monotonic() - began
            self.record.rounds += 1

    def pool(self) -> Run:
        for table in self.record.tables:
            rows: dict[tuple[str, str, int], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
            for job in (job for job in self.jobs if job.table is table):
                for line in job.figures:
                    series, x, column, value = line.split("\t")
                    if series != job.case.unvaried:
                        series = ", ".join(filter(None, (series, job.variant.name)))
                    rows[job.transport.name, series, int(x)][column].append(float(value))
            table.rows = [
                Row(*key, {column: Figure.of(values) for column, values in columns.items()})
                for key, columns in rows.items()
            ]
            table.notes.sort()
        return self.record


def progress_show(line: str) -> None:
    """On a terminal, each line replaces the last."""
    if sys.stderr.isatty():
        print(f"\r{printable(line)[:79]}\033[K", end="", file=sys.stderr, flush=True)
    elif line:
        print(printable(line), file=sys.stderr)
