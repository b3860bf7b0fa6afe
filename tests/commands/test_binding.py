"""Binding, on this machine and on machines that hwloc makes up."""

import os
import re

import pytest
from jobs import MPIEXEC, Word, run

CPUS = os.sched_getaffinity(0)
SERVER = "pack:2 numa:1 l3:2 core:3 pu:2"


def cpu_set(text: str) -> set[int]:
    spans = [[int(end) for end in span.split("-")] for span in text.split(",")]
    return {cpu for span in spans for cpu in range(span[0], span[-1] + 1)}


def affinities(*launcher: Word) -> list[set[int]]:
    result = run(*launcher, "--tag-output", "grep", "Cpus_allowed_list", "/proc/self/status")
    assert result.status == 0
    return [cpu_set(line.split()[-1]) for line in result.lines]


def reported(machine: str, *options: Word) -> list[str]:
    result = run(MPIEXEC, "--report-bindings", *options, "true", env={"HWLOC_SYNTHETIC": machine})
    assert result.status == 0
    return re.findall(r"is bound to CPUs (.*)", result.errors)


def test_ranks_run_where_the_report_says() -> None:
    report = run(MPIEXEC, "-n", 2, "--report-bindings", "true").errors
    assert affinities(MPIEXEC, "-n", 2) == [cpu_set(cpus) for cpus in re.findall(r"CPUs (.*)", report)]


def test_one_rank_a_core_gives_disjoint_shares() -> None:
    shares = affinities(MPIEXEC)
    assert sorted(cpu for share in shares for cpu in share) == sorted(CPUS)


@pytest.mark.parametrize("options", [("-n", 1), ("-n", len(CPUS) + 1), ("-n", 2, "-bind-to", "none")])
def test_unbound(options: tuple[Word, ...]) -> None:
    assert affinities(MPIEXEC, *options) == [CPUS] * int(str(options[1]))


@pytest.mark.parametrize("level", ["share", "hwthread", "core", "numa", "package"])
def test_binding_stays_inside_the_inherited_affinity(level: str) -> None:
    assert affinities("taskset", "-c", max(CPUS), MPIEXEC, "-n", 2, "--bind-to", level) == [{max(CPUS)}] * 2


@pytest.mark.parametrize("ranks", range(1, 13))
def test_shares_are_whole_cores_that_cover_the_machine(ranks: int) -> None:
    shares = [cpu_set(cpus) for cpus in reported(SERVER, "-n", ranks)]
    assert len(shares) == ranks
    assert sorted(cpu for share in shares for cpu in share) == list(range(24))
    assert all(cpu ^ 1 in share for share in shares for cpu in share)
    assert ranks == 1 or all(len({cpu // 12 for cpu in share}) == 1 for share in shares)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-n 13", []),
        ("-n 4", ["0-5", "6-11", "12-17", "18-23"]),
        ("-n 2 --bind-to hwthread", ["0", "1"]),
        ("-n 2 -bind-to core", ["0-1", "2-3"]),
        ("-n 2 --bind-to=L3cache", ["0-5", "6-11"]),
        ("-n 2 --bind-to numa", ["0-11", "12-23"]),
        ("-n 4 --bind-to socket", ["0-11", "0-11", "12-23", "12-23"]),
    ],
)
def test_levels(options: str, expected: list[str]) -> None:
    assert reported(SERVER, *options.split()) == expected


def test_a_level_that_the_machine_lacks() -> None:
    result = run(MPIEXEC, "-n", 1, "--bind-to", "l2cache", "true", env={"HWLOC_SYNTHETIC": SERVER})
    assert result.status == 2
    assert "finds no l2cache" in result.errors
