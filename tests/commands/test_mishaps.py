"""Crash handlers, bad buffers, floods that fill memory, and the initial error handler."""

import pytest
from jobs import MPIEXEC, PREFIX, run
from sanitizers import SANITIZERS

MISHAPS = PREFIX / "tests/commands/mishaps"
PAIR = (MPIEXEC, "--timeout", 30, "-n", 2)
TCP = {"GODWIT_TRANSPORT": "tcp"}
FABRIC = {"GODWIT_TRANSPORT": "ofi", "GODWIT_OFI_PROVIDER": "tcp;ofi_rxm", "GODWIT_LINK_TIMEOUT": "8"}


@pytest.mark.parametrize("case", ["plain", "locked-query", "watchdog", "progress-thread", "output-held"])
def test_crash_handler_asks_and_aborts(case):
    result = run(*PAIR, MISHAPS, "crash", case)
    assert (result.status, result.output) == (7, "rank 0 of 2 crashed\n")


def test_abort_with_no_launcher_does_not_wait_for_output():
    assert run(MISHAPS, "crash", "output-held")[:2] == (7, "rank 0 of 1 crashed\n")


def test_handler_that_returns_may_ask_too():
    assert run(*PAIR, MISHAPS, "sample")[:2] == (0, "0 wrong\n0 wrong\n")


@pytest.mark.skipif(bool(SANITIZERS), reason="a sanitizer reports the buffer by itself")
@pytest.mark.parametrize("env", [TCP, FABRIC], ids=["tcp", "fabric"])
@pytest.mark.parametrize(
    ("side", "words"), [("send", "to rank 1 cannot be read"), ("receive", "from rank 0 cannot be written")]
)
def test_short_buffer_is_named(env, side, words):
    result = run(*PAIR, MISHAPS, "overrun", side, env=env)
    assert result.status == 1
    assert f"the buffer of a message {words}" in result.errors
    assert "the network" not in result.errors


@pytest.mark.skipif(bool(SANITIZERS), reason="a sanitizer needs more memory than the limit")
def test_report_names_throttling_once_memory_is_short():
    result = run(*PAIR, "--abort-on-deadlock", MISHAPS, "flood")
    assert result.status == 1
    held = result.errors.partition("throttling its senders: unmatched messages take ")[2].split()
    assert held and 48 < int(held[0]) < 100, result.errors


@pytest.mark.parametrize(
    ("own", "asked", "child"),
    [
        ("mpi_errors_return", "unset", "mpi_errors_are_fatal fatal fatal fatal"),
        ("mpi_errors_are_fatal", "MPI_ERRORS_RETURN", "mpi_errors_return return return return"),
        ("mpi_errors_abort", "mpi_errors_abort", "mpi_errors_abort abort abort abort"),
    ],
)
def test_initial_error_handler(own, asked, child):
    result = run(MPIEXEC, "--timeout", 30, "-n", 1, MISHAPS, "handlers", asked, env={"GODWIT_INITIAL_ERRHANDLER": own})
    short = own.rpartition("_")[2]
    assert (result.status, result.lines) == (0, [f"child: {child}", f"parent: {own} {short} {short} -"])


def test_unknown_initial_error_handler_is_refused():
    result = run(MPIEXEC, "--timeout", 30, "-n", 1, MISHAPS, "handlers", "ignore")
    assert result.status == 1
    assert 'mpi_initial_errhandler is "ignore"' in result.errors


def test_initial_error_handler_serves_before_init():
    assert run(MISHAPS, "early", env={"GODWIT_INITIAL_ERRHANDLER": "mpi_errors_return"}) == (3, "", "")
    assert run(MISHAPS, "early").status == 1
