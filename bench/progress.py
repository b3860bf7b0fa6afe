"""Measures what independent progress and MPI_THREAD_MULTIPLE cost. Run it on a quiet machine with two cores or more.

The differences are far smaller than the noise between runs: on a virtual machine, the distance between two cores can
change at any moment. So each round runs every configuration once, briefly and in a random order, and a cost is the
median over the rounds of the ratio within a round. The control compares one configuration with itself.
"""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().with_suffix(".c")
LEAST_ROUNDS = 8

CASES = {
    "latency": "8-byte latency",
    "rate": "8-byte message, window 64",
    "work": "step of work, receives posted",
    "idle_test": "MPI_Test in vain",
}
# name: (GODWIT_PROGRESS, thread level)
CONFIGURATIONS = {
    "manual": ("manual", "single"),
    "independent": ("independent", "single"),
    "multiple": ("independent", "multiple"),
    "control": ("manual", "single"),
}
COMPARISONS = {
    "independent against manual": ("independent", "manual"),
    "MPI_THREAD_MULTIPLE against MPI_THREAD_SINGLE": ("multiple", "independent"),
    "control: manual against manual": ("control", "manual"),
}

Figures = dict[str, float]


class Bench(NamedTuple):
    prefix: Path
    scratch: Path
    transport: str
    cases: list[str]

    def run(self, configuration: str, *cases: str, **settings: str) -> Figures:
        mode, level = CONFIGURATIONS[configuration]
        env = {name: value for name, value in os.environ.items() if not name.startswith("GODWIT_")}
        env["GODWIT_TRANSPORT"] = self.transport
        launcher = [str(self.prefix / "bin/mpiexec"), "--timeout", "60", "--bind-to", "core", "-n", "2"]
        command = [*launcher, str(self.scratch / "progress"), level, *cases]
        output = subprocess.check_output(command, env=env | settings | {"GODWIT_PROGRESS": mode}, text=True)
        return {name: float(figure) for name, figure in map(str.split, output.splitlines())}

    def wakeups(self, case: str) -> list[int]:
        self.run("independent", case, GODWIT_STATS=str(self.scratch))
        return [json.loads((self.scratch / f"rank-{rank}.json").read_text())["progress_wakeups"] for rank in range(2)]

    def rounds(self, seconds: float) -> list[dict[str, Figures]]:
        taken: list[dict[str, Figures]] = []
        end = time.monotonic() + seconds
        while len(taken) < LEAST_ROUNDS or time.monotonic() < end:
            order = random.sample(list(CONFIGURATIONS), len(CONFIGURATIONS))
            taken.append({name: self.run(name, *self.cases) for name in order})
        return taken


def median_interval(values: list[float]) -> tuple[float, float]:
    """A 95% confidence interval for the median, from the ranks alone."""
    outside = max(0, math.floor(len(values) / 2 - 0.98 * math.sqrt(len(values))) - 1)
    ordered = sorted(values)
    return ordered[outside], ordered[-1 - outside]


def print_comparison(title: str, pairs: list[tuple[Figures, Figures]]) -> None:
    print(f"\n{title:46}{'ns':>8}{'base ns':>9}{'cost':>9}{'95% interval':>20}{'quartiles':>20}")
    for case in pairs[0][0]:
        tried, base = (statistics.median(pair[side][case] for pair in pairs) for side in range(2))
        costs = [one[case] / other[case] - 1 for one, other in pairs]
        lower, cost, upper = statistics.quantiles(costs)
        spreads = "".join(
            f"{f'{low:+.1%} to {high:+.1%}':>20}" for low, high in (median_interval(costs), (lower, upper))
        )
        print(f"  {CASES[case]:44}{tried:8.4g}{base:9.4g}{cost:+9.1%}{spreads}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--prefix", type=Path, default=Path("build"), help="Godwit's build or install folder")
    parser.add_argument("--seconds", type=float, default=90, help="how long to go on with the rounds")
    parser.add_argument("--transport", choices=["shm", "tcp"], default="shm")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.prefix.resolve(), Path(scratch), options.transport, options.cases)
        subprocess.run([bench.prefix / "bin/mpicc", "-O2", SOURCE, "-o", bench.scratch / "progress"], check=True)
        rounds = bench.rounds(options.seconds)
        print(f"{len(rounds)} rounds")
        for title, (tried, base) in COMPARISONS.items():
            print_comparison(title, [(each[tried], each[base]) for each in rounds])
        print(f"\nprogress_wakeups by rank, in a ping-pong: {bench.wakeups('latency')}")
        print(f"progress_wakeups by rank, with one rank late a thousand times: {bench.wakeups('late')}", flush=True)
        print(f"A rank blocked for ten seconds uses {bench.run('independent', 'blocked')['blocked']:.2f}% of a core.")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"progress.py: {error}")
