"""RDMA and the move from datagrams to connections, emulated by libfabric's software providers."""

import pytest
from jobs import MPIEXEC, PREFIX, run

BOTH = "udp;ofi_rxd,tcp;ofi_rxm"


def check(program: str, ranks: int, provider: str, **settings: str) -> None:
    env = {"GODWIT_TRANSPORT": "ofi", "GODWIT_OFI_PROVIDER": provider} | settings
    result = run(MPIEXEC, "--timeout", 50, "-n", ranks, PREFIX / "tests/fabric" / program, env=env)
    assert (result.status, result.errors) == (0, "")


@pytest.mark.parametrize("provider", ["tcp;ofi_rxm", BOTH])
def test_windows_and_long_messages_send_no_frames(provider: str) -> None:
    check("rdma", 3, provider)


def test_a_ring_copies_nothing_with_few_connections() -> None:
    check("ring", 16, BOTH, GODWIT_RC_LIMIT="4")
