"""Opening and closing a session, and using one's own process set, wait for no other rank."""

import pytest
from jobs import MPIEXEC, PREFIX, run

LATECOMER = PREFIX / "tests/commands/latecomer"


def job(folder, *ranks, options=(), env=None):
    """Each rank is its steps. `+NAME` makes a file, and any unknown word waits for the file of that name."""
    words = [word for steps in ranks for word in (":", "-n", 1, LATECOMER, *steps.split())]
    return run(MPIEXEC, "--timeout", 20, *options, *words[1:], cwd=folder, env=env)


@pytest.mark.parametrize("options", [(), ("--launcher", "fork", "--host", "a:2,b")], ids=["node", "nodes"])
@pytest.mark.parametrize(
    ("ranks", "sums"),
    [
        (("open self +go world close", "go open world close"), "122"),
        (("go open close", "open self +go close", "go open close"), "1"),
        (("open send +go world receive close", "go open world close"), "22"),
        (("open close +go open world close", "go open world close"), "22"),
        (("open +go init finalize world close", "go init finalize open world close"), "22"),
        (("open pair +go close", "open pair close", "open go close"), "22"),
        (("go open pair +done close", "go open pair close", "open close +go done"), "22"),
        (("go open pair close", "go open pair close", "open close +go"), "22"),
        (("open pair close", "open pair close", "+first", "first +second", "second"), "22"),
    ],
    ids=[
        "self",
        "self-of-a-later-rank",
        "messages-under-way",
        "reopened",
        "then-init",
        "bystander",
        "closed-bystander",
        "leaver",
        "several-never-open",
    ],
)
def test_order(tmp_path, options, ranks, sums):
    result = job(tmp_path, *ranks, options=options)
    assert (result.status, "".join(result.lines), result.errors) == (0, sums, "")


@pytest.mark.parametrize("mode", ["manual", "offload"])
def test_other_progress_modes(tmp_path, mode):
    ranks = "open self +go world close", "go open world close"
    result = job(tmp_path, *ranks, env={"GODWIT_PROGRESS": mode})
    assert (result.status, result.lines) == (0, ["1", "2", "2"])


def test_rank_that_leaves_before_the_others_open_is_done_without(tmp_path):
    result = job(tmp_path, "open self close vanish", "vanished open self close", "vanished open close")
    assert (result.status, result.lines, result.errors) == (0, ["1", "1"], "")


@pytest.mark.parametrize("steps", ["open world close", "open close"])
def test_failed_meeting_ends_the_job(tmp_path, steps):
    other = ("-n", 1, "env", "GODWIT_NEIGHBOR=direct", LATECOMER, *steps.split())
    result = run(MPIEXEC, "--timeout", 20, "-n", 1, LATECOMER, "open", "world", "close", ":", *other, cwd=tmp_path)
    assert result.status == 1
    assert "GODWIT_NEIGHBOR is direct here" in result.errors
