"""Collectives across nodes, and what else shows of them only from outside a job."""

import json
from pathlib import Path

import pytest
from jobs import MPIEXEC, PREFIX, Word, run

COLLECTIVE = PREFIX / "tests/commands/collective"
CALLS = 10


def on(hosts: str) -> tuple[Word, ...]:
    ranks = sum(int(host.partition(":")[2]) for host in hosts.split(","))
    return MPIEXEC, "--launcher", "fork", "--host", hosts, "-n", ranks


def messages_between_nodes(folder: Path, scene: str, calls: int, algorithms: str) -> int:
    folder.mkdir()
    env = {"GODWIT_STATS": str(folder)} | ({"GODWIT_ALGORITHMS": algorithms} if algorithms else {})
    assert run(*on("a:8,b:8,c:8,d:8"), COLLECTIVE, scene, calls, env=env) == (0, "", "")
    return sum(json.loads((folder / f"rank-{rank}.json").read_text())["internode_messages_sent"] for rank in range(32))


@pytest.mark.parametrize(
    ("scene", "algorithms", "messages"), [("world", "", 8), ("shuffled", "", 8), ("world", "allreduce:doubling", 64)]
)
def test_short_allreduce_on_four_nodes_of_eight(tmp_path: Path, scene: str, algorithms: str, messages: int) -> None:
    once = messages_between_nodes(tmp_path / "once", scene, CALLS, algorithms)
    twice = messages_between_nodes(tmp_path / "twice", scene, 2 * CALLS, algorithms)
    assert twice - once == messages * CALLS


@pytest.mark.parametrize(
    ("placement", "algorithms"),
    [
        (on("a:1,b:3,c:2"), "reduce_scatter:rooted"),
        (on("a:3,b:2"), "allreduce:lanes,gather:nodes,scatter:nodes,allgather:nodes"),
        ((*on("a:3,b:3"), "--map-by", "node"), "allreduce:lanes"),
    ],
)
def test_every_collective_on_odd_placements(placement: tuple[Word, ...], algorithms: str) -> None:
    assert run(*placement, PREFIX / "tests/standard_collectives", env={"GODWIT_ALGORITHMS": algorithms}) == (0, "", "")


def test_only_teams_that_span_nodes_have_a_placement_and_duplicates_share_it() -> None:
    assert run(*on("a:2,b:2"), PREFIX / "tests/commands/placement_probe") == (0, "", "")


def test_lack_of_scratch_ends_the_job_even_if_errors_return() -> None:
    env = dict.fromkeys(["ASAN_OPTIONS", "TSAN_OPTIONS"], "allocator_may_return_null=1")
    result = run(MPIEXEC, "-n", 2, COLLECTIVE, "starved", env=env)
    assert result.status == 1
    assert "bytes that a collective needs" in result.errors
