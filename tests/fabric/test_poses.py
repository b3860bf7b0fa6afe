"""Godwit under each pose of the mock, and proof that the mock refuses a breach."""

from pathlib import Path
from typing import NamedTuple

import pytest
from jobs import MPIEXEC, PREFIX, run

REAL_POSES = ["efa", "cxi", "opx", "psm3"]
POSES = [*REAL_POSES, "strict", "no_atomics", "no_rma"]
BREACHES = PREFIX / "tests/fabric/breaches"


class Counts(NamedTuple):
    sends: int
    reads: int
    writes: int
    atomics: int


def posing(pose: str, folder: Path) -> dict[str, str]:
    return {
        "LD_PRELOAD": str(PREFIX / "tests/fabric/libposing.so"),
        "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0",
        "IPATH_NO_BACKTRACE": "1",
        "HFI_NO_BACKTRACE": "1",
        "TEST_POSE": pose,
        "TEST_POSE_FOLDER": str(folder),
    }


def counts_in(folder: Path) -> Counts:
    lines = [map(int, line.split()) for line in (folder / "counts").read_text().splitlines()]
    return Counts(*map(sum, zip(*lines, strict=True)))


def run_posed(pose: str, folder: Path, program: str, ranks: int, **settings: str) -> Counts:
    env = posing(pose, folder) | {"GODWIT_TRANSPORT": "ofi", "GODWIT_OFI_PROVIDER": pose} | settings
    result = run(MPIEXEC, "--timeout", 50, "-n", ranks, PREFIX / "tests" / program, env=env)
    assert result.status == 0, result.errors
    assert "godwit:" not in result.errors
    return counts_in(folder)


@pytest.mark.parametrize("pose", POSES)
def test_long_messages_are_read_where_there_is_rma(pose: str, tmp_path: Path) -> None:
    counts = run_posed(pose, tmp_path, "standard_p2p_sendrecv", 3)
    assert counts.sends
    assert bool(counts.reads) == (pose != "no_rma")


@pytest.mark.parametrize("pose", REAL_POSES)
def test_fabric_matching(pose: str, tmp_path: Path) -> None:
    assert run_posed(pose, tmp_path, "standard_p2p_probe", 3, GODWIT_MATCHING="fabric").sends


@pytest.mark.parametrize("pose", POSES)
def test_windows_are_read_and_written_where_there_is_rma(pose: str, tmp_path: Path) -> None:
    counts = run_posed(pose, tmp_path, "standard_window_model", 3, TEST_ROUNDS="6")
    assert bool(counts.reads) == bool(counts.writes) == (pose != "no_rma")


@pytest.mark.parametrize("pose", ["efa", "cxi"])
def test_no_frames_are_sent_and_locks_exclude(pose: str, tmp_path: Path) -> None:
    assert run_posed(pose, tmp_path, "fabric/rdma", 3).writes


@pytest.mark.parametrize("pose", [*REAL_POSES, "strict"])
def test_the_mock_serves_a_program_that_keeps_the_rules(pose: str, tmp_path: Path) -> None:
    assert run(BREACHES, "none", env=posing(pose, tmp_path)) == (0, "", "")
    assert counts_in(tmp_path) == Counts(sends=1, reads=2, writes=1, atomics=3)


@pytest.mark.parametrize(
    ("pose", "rule", "message"),
    [
        ("opx", "mode", "failed: !fi_getinfo"),
        ("cxi", "mr_mode", "failed: !fi_getinfo"),
        ("no_rma", "capability", "failed: !fi_getinfo"),
        ("no_atomics", "none", "failed: !fi_getinfo"),
        ("no_atomics", "capability", "the endpoint lacks the capability"),
        ("efa", "descriptor", "a buffer has no descriptor"),
        ("efa", "result", "a buffer has no descriptor"),
        ("efa", "buffer", "a buffer is outside its region"),
        ("efa", "local_access", "a buffer's region lacks the access"),
        ("efa", "early_close", "a region is closed while an operation uses it"),
        ("efa", "own_key", "no enabled region with the key 0x2"),
        ("efa", "address", "outside the peer's region"),
        ("efa", "delivery", "failed: local[0] == 40"),
        ("cxi", "address", "outside the peer's region"),
        ("cxi", "bind", "enabled before it is bound"),
        ("cxi", "enable", "is not enabled"),
        ("cxi", "early_key", "no enabled region with the key 0xffffffffffffffff"),
        ("cxi", "bound", "failed: !fi_close(&endpoint->fid)"),
        ("cxi", "tag", "more than 48 bits"),
        ("cxi", "alignment", "an atomic is not aligned"),
        ("opx", "changed_context", "a context was changed"),
        ("opx", "shared_context", "a context is used by two operations"),
        ("opx", "inject", "17 bytes are more than the limit of 16"),
        ("psm3", "no_context", "an operation has no context"),
        ("psm3", "taken_key", "the key 0x1 is taken"),
        ("psm3", "stale_key", "no enabled region with the key 0x2"),
        ("psm3", "remote_access", "the peer's region lacks the access"),
        ("strict", "long_key", "has more than 4 bytes"),
        ("strict", "length", "more than the limit of 100000"),
    ],
)
def test_the_mock_refuses_a_breach(pose: str, rule: str, message: str, tmp_path: Path) -> None:
    result = run("prlimit", "--core=0", BREACHES, rule, env=posing(pose, tmp_path))
    assert result.status != 0
    assert message in result.errors
