"""Faults on a fabric: a peer that is lost during RDMA, and connections that cannot be made."""

import re

import pytest
from jobs import MPIEXEC, PREFIX, Result, run

BOTH = "udp;ofi_rxd,tcp;ofi_rxm"
CAUSES = {"cut": "(?!it has been silent)", "silent": "it has been silent for longer than GODWIT_LINK_TIMEOUT"}


def pair(provider: str, program: str, *words: str, **settings: str) -> Result:
    env = {"GODWIT_TRANSPORT": "ofi", "GODWIT_OFI_PROVIDER": provider, "GODWIT_LINK_TIMEOUT": "3"} | settings
    result = run(MPIEXEC, "--timeout", 40, "-n", 2, PREFIX / "tests/fabric" / program, *words, env=env)
    return result._replace(errors=" ".join(result.errors.split()))


def check_loss(provider: str, operation: str, manner: str, failure: str) -> None:
    result = pair(provider, "lost", operation, manner, GODWIT_LINK_FAILURE=failure)
    assert (result.status, result.output, result.errors.count("lost the connection")) == (1, "", 1), result
    assert re.search(
        rf"rank 0 on \S+: .*lost the connection to rank 1 on \S+ over tcp;ofi_rxm: {CAUSES[manner]}", result.errors
    )


# The provider may still hold the buffer, so even a program that has asked for errors gets none.
@pytest.mark.parametrize("failure", ["abort", "return"])
@pytest.mark.parametrize("operation", ["put", "get", "receive"])
@pytest.mark.parametrize("provider", ["tcp;ofi_rxm", BOTH])
def test_a_cut_during_rdma_ends_the_job(provider: str, operation: str, failure: str) -> None:
    check_loss(provider, operation, "cut", failure)


@pytest.mark.parametrize(
    ("provider", "operation", "failure"),
    [("tcp;ofi_rxm", "get", "abort"), (BOTH, "put", "abort"), (BOTH, "receive", "return")],
)
def test_so_does_silence(provider: str, operation: str, failure: str) -> None:
    check_loss(provider, operation, "silent", failure)


def test_a_send_whose_reader_is_lost_returns() -> None:
    result = pair("tcp;ofi_rxm", "lost", "send", "cut", GODWIT_LINK_FAILURE="return")
    assert result.status == 3, result


@pytest.mark.parametrize("manner", ["unreachable", "refused", "unanswered"])
def test_datagrams_go_on_where_no_connection_can_be_made(manner: str) -> None:
    result = pair(BOTH, "unconnected", manner)
    notes = re.findall(r"rank (\d) on \S+: tcp;ofi_rxm has made no connection .*? so datagrams carry", result.errors)
    assert result.status == 0, result
    assert sorted(notes) in (["0"], ["1"], ["0", "1"])
    assert result.errors.count("godwit:") == len(notes)
