"""RC and UD on this machine's RDMA device, which may be Soft-RoCE. It writes nothing to the build folder."""

import os
import subprocess
from pathlib import Path

import pytest

PREFIX = Path(os.environ.get("TEST_PREFIX", Path(__file__).resolve().parents[2] / "build"))
PROGRAMS = {
    "p2p_probe": 2,
    "p2p_sendrecv": 2,
    "p2p_remap": 2,
    "p2p_unpinnable": 2,
    "collective_edges": 3,
    "progress": 2,
}


def command(rdma: str, matching: str, ranks: int, *program: str | Path) -> list[str | Path]:
    unset = [word for name in os.environ if name.startswith("FI_") for word in ("-u", name)]
    settings = ["GODWIT_TRANSPORT=ofi", f"GODWIT_RDMA={rdma}", f"GODWIT_MATCHING={matching}"]
    return ["env", *unset, *settings, PREFIX / "bin/mpiexec", "--timeout", "900", "-n", str(ranks), *program]


@pytest.mark.parametrize("matching", ["library", "fabric"])
@pytest.mark.parametrize("rdma", ["rc", "ud"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name: str, rdma: str, matching: str) -> None:
    job = subprocess.run(command(rdma, matching, PROGRAMS[name], PREFIX / f"tests/standard_{name}"), check=False)
    assert job.returncode == 0


def test_a_short_queue_below_rxd_is_known() -> None:
    env = os.environ | {"GODWIT_RDMA": "ud", "FI_VERBS_TX_SIZE": "300", "FI_VERBS_RX_SIZE": "200"}
    assert "holds 300 sends and 200 receives" in subprocess.check_output(
        [PREFIX / "bin/godwit-info"], env=env, text=True
    )


def queue_pairs_a_rank(rdma: str, ranks: int) -> float:
    """While every rank has talked to every other."""
    words = command(rdma, "library", ranks, PREFIX / "tests/fabrics", "hold")
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        assert job.stdout and job.stdout.readline()
        listing = subprocess.check_output(["rdma", "resource", "show", "qp"], text=True)
    assert job.returncode == 0
    count = sum(f"type {rdma.upper()} " in line and " pid " in line for line in listing.splitlines())
    print(f"\n{rdma}, {ranks} ranks: {count} queue pairs")
    return count / ranks


def test_connections_grow_with_the_peers() -> None:
    assert [queue_pairs_a_rank("rc", ranks) for ranks in (2, 4)] == [1, 3]


def test_datagrams_do_not() -> None:
    assert [queue_pairs_a_rank("ud", ranks) for ranks in (2, 4)] == [1, 1]


def test_the_adapter_serves_a_rank_that_computes() -> None:
    words = command("rc", "library", 3, "env", "GODWIT_PROGRESS=manual", PREFIX / "tests/fabric/rdma")
    assert subprocess.run(words, check=False).returncode == 0


def test_a_ring_copies_nothing_with_few_connections() -> None:
    words = command("auto", "library", 16, "env", "GODWIT_RC_LIMIT=4", PREFIX / "tests/fabric/ring")
    assert subprocess.run(words, check=False).returncode == 0
