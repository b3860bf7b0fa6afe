"""Neighborhood collectives on several nodes, all of them on this machine."""

import json
import re
import tempfile
from pathlib import Path

import pytest
from jobs import MPIEXEC, PREFIX, Result, Word, run, script

PROPERTIES = PREFIX / "tests/standard_neighbors"
EXCHANGE = PREFIX / "tests/neighbors"
FORWARDED = PREFIX / "tests/commands/forwarded"


def on_nodes(layout: list[int], *command: Word, **settings: str) -> Result:
    hosts = ",".join(f"node{node}:{ranks}" for node, ranks in enumerate(layout))
    env = {f"GODWIT_{name.upper()}": value for name, value in settings.items()}
    result = run(MPIEXEC, "--launcher", "fork", "--host", hosts, "-n", sum(layout), *command, env=env)
    assert result.status == 0, result.errors
    return result


def internode_messages(graph: str, starts: int, mode: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        on_nodes([8] * 4, EXCHANGE, graph, "alltoall", starts, neighbor=mode, stats=folder)
        return sum(json.loads(file.read_text())["internode_messages_sent"] for file in Path(folder).iterdir())


@pytest.mark.parametrize(
    ("layout", "settings"),
    [
        ([4, 4], {}),
        ([5, 1, 3, 2], {}),
        ([3, 3, 3], {"eager_limit": "0"}),
        ([4, 3], {"progress": "manual", "unexpected_limit": "0"}),
        ([4, 3], {"neighbor": "direct"}),
        ([17], {}),
    ],
)
def test_the_bytes_are_those_of_plain_sends(layout: list[int], settings: dict[str, str]) -> None:
    on_nodes(layout, PROPERTIES, 20, **settings)


def test_plans_along_the_tree_of_one_node() -> None:
    env = {"HWLOC_SYNTHETIC": "package:2 l3:3 core:3 pu:1"}
    assert run(MPIEXEC, "-n", 17, PROPERTIES, 10, env=env).status == 0


@pytest.mark.parametrize("graph", ["stencil", "random"])
def test_a_plan_sends_an_eighth_of_the_messages_between_nodes(graph: str) -> None:
    """The counts include opening MPI and planning."""
    direct, planned = (internode_messages(graph, 100, mode) for mode in ("direct", "planned"))
    print(f"{graph}: {direct} messages between nodes if direct, {planned} if planned")
    assert 8 * planned <= direct


def test_a_plan_advances_through_ranks_outside_mpi() -> None:
    forwarded = re.findall(r"(\d+) forwarded for others", on_nodes([4, 4], FORWARDED).errors)
    assert len(forwarded) == 8
    assert sum(count != "0" for count in forwarded) >= 2


def test_long_edges_stay_direct() -> None:
    shown = on_nodes([4, 4], EXCHANGE, "stencil", "alltoall", 1, 8192).errors
    assert "merges by peer. Edges out: 0 merged, 26 direct, 0 forwarded" in shown


def test_ranks_must_agree_on_the_setting() -> None:
    result = run(*script(2, f'[ "$PMI_RANK" = 0 ] || export GODWIT_NEIGHBOR=direct; exec {PROPERTIES} 0'))
    assert result.status != 0
    assert "GODWIT_NEIGHBOR is direct here, but planned for rank 0" in result.errors
