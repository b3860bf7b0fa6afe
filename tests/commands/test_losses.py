"""Lost peers: who is blamed, and what goes on under GODWIT_LINK_FAILURE=return."""

import pytest
from jobs import MPIEXEC, PREFIX, run, start

SEVERED = PREFIX / "tests/commands/severed"
TCP = {"GODWIT_TRANSPORT": "tcp"}
FABRIC = {"GODWIT_OFI_PROVIDER": "tcp;ofi_rxm", "GODWIT_LINK_TIMEOUT": "4"}
RETURN = {"GODWIT_LINK_FAILURE": "return"}


def job_of(ranks):
    return (MPIEXEC, "--timeout", 60, "-n", ranks, SEVERED)


def test_a_dead_peer_is_the_only_message():
    result = run(*job_of(5), "die", env=TCP)
    assert result.status == 137
    (message,) = result.errors.splitlines()
    assert "rank 4" in message and "killed by signal 9" in message


def test_a_cut_link_is_reported_once():
    result = run(*job_of(5), "cut", env=TCP)
    assert result.status == 1
    assert result.errors.count("lost the connection to rank") == 1


def test_the_fatal_handler_gives_the_same_message():
    result = run(*job_of(2), "cut", env=TCP | RETURN)
    assert result.status == 1
    assert "lost the connection to rank 1" in result.errors


def serve(env, *words):
    with start(*job_of(4), "serve", *words, env=env) as server:
        server.read_lines(1)
        assert run(*job_of(1), "call", *words, env=env).status == 137
        return server.finish()


@pytest.mark.parametrize("network", [{}, FABRIC], ids=["tcp", "fabric"])
def test_a_server_outlives_its_client(network, tmp_path):
    assert serve(network | RETURN | {"GODWIT_NAME_FOLDER": str(tmp_path)}) == (0, "4 ranks go on\n", "")


@pytest.mark.parametrize(("env", "words"), [({}, []), (RETURN, ["window"])], ids=["default", "window"])
def test_a_loss_that_is_not_returned_ends_the_job(env, words, tmp_path):
    result = serve(env | {"GODWIT_NAME_FOLDER": str(tmp_path)}, *words)
    assert (result.status, result.output) == (1, "")
    assert result.errors.count("lost the connection to rank 0 of a connected job") == 1
