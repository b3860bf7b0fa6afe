"""What GODWIT_STATS says of known traffic and of the progress thread, and what MPI_Init says of its settings."""

import json
import os
import tempfile
from pathlib import Path

import pytest
from jobs import MPIEXEC, PREFIX, Result, run

COUNTED = PREFIX / "tests/commands/counted"
CPUS = sorted(os.sched_getaffinity(0))
ROUNDS, SHORT, LONG = 1000, 8, 300000  # as in counted.c
FIELDS = {
    "format",
    "messages_sent",
    "packets_sent",
    "header_bytes_sent",
    "payload_bytes_sent",
    "header_cache_hits",
    "internode_messages_sent",
    "connections",
    "progress_wakeups",
}

Counters = dict[str, int]


def job(*scene: str, ranks: int = 2, cpus: list[int] = CPUS, **settings: str) -> Result:
    env = {f"GODWIT_{name.upper()}": value for name, value in settings.items()}
    return run("taskset", "-c", ",".join(map(str, cpus)), MPIEXEC, "-n", ranks, COUNTED, *scene, env=env)


def read(folder: Path) -> list[Counters]:
    return [json.loads((folder / f"rank-{rank}.json").read_text()) for rank in range(len(os.listdir(folder)))]


def counters(*scene: str, ranks: int = 2, cpus: list[int] = CPUS, **settings: str) -> list[Counters]:
    with tempfile.TemporaryDirectory() as folder:
        assert job(*scene, ranks=ranks, cpus=cpus, stats=folder, **settings) == (0, "", "")
        found = read(Path(folder))
    assert len(found) == ranks
    return found


def added_by(scene: str, header_cache: str = "on") -> list[Counters]:
    """The counters, less what opening and closing MPI adds to them."""
    pairs = zip(counters(scene, header_cache=header_cache), counters(header_cache=header_cache), strict=True)
    return [{name: busy[name] - idle[name] for name in busy} for busy, idle in pairs]


def test_stats_go_to_a_folder_that_is_made(tmp_path: Path) -> None:
    folder = tmp_path / "two words/deeper"
    assert job(ranks=3, stats=str(folder)) == (0, "", "")
    assert [found["rank"] for found in read(folder)] == [0, 1, 2]
    for found in read(folder):
        assert set(found) >= FIELDS
        assert all(type(value) is int and value >= 0 for value in found.values())
        assert (found["format"], found["internode_messages_sent"]) == (1, 0)


def test_an_unwritable_folder_is_no_failure(tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    result = job(stats=f"{tmp_path}/file/folder")
    assert result.status == 0
    words = " ".join(result.errors.split())
    for rank in range(2):
        assert f"cannot write statistics to {tmp_path}/file/folder/rank-{rank}.json: Not a directory." in words


def test_short_messages_are_counted_exactly() -> None:
    for cached, plain in zip(added_by("ping_pong"), added_by("ping_pong", header_cache="off"), strict=True):
        for found in cached, plain:
            assert found["messages_sent"] == found["packets_sent"] == ROUNDS
            assert found["payload_bytes_sent"] == ROUNDS * SHORT
        assert (cached["header_cache_hits"], plain["header_cache_hits"]) == (ROUNDS - 1, 0)
        assert ROUNDS <= cached["header_bytes_sent"] < plain["header_bytes_sent"] / 4


def test_a_long_message_is_one_message_in_many_packets() -> None:
    sender, receiver = added_by("absent_sender")
    assert (sender["messages_sent"], sender["payload_bytes_sent"]) == (1, LONG)
    assert (receiver["messages_sent"], receiver["payload_bytes_sent"]) == (0, 0)
    assert sender["packets_sent"] > 2
    assert sender["progress_wakeups"] > 0


def test_connections_follow_the_peers_that_a_rank_talks_to() -> None:
    assert counters(ranks=1)[0]["connections"] == 0
    # Each rank meets its two neighbours in the program, and rank 0 in MPI_Finalize.
    found = counters(ranks=6, algorithms="allgather:ring,allreduce:rooted,barrier:rooted")
    assert [each["connections"] for each in found] == [5, 2, 3, 3, 3, 2]


@pytest.mark.parametrize(("scene", "ranks"), [("ping_pong", 2), ("late_rank", 2), ("late_rank", 5)])
def test_the_progress_thread_sleeps_while_it_has_nothing_to_advance(scene: str, ranks: int) -> None:
    # A collective's first message on a link may wake the thread, so the program's opening call uses every link.
    found = counters(scene, ranks=ranks, algorithms="allgather:ring")
    assert [each["progress_wakeups"] for each in found] == [0] * ranks


@pytest.mark.skipif(len(CPUS) < 2, reason="there is only one core")
def test_offload_to_a_named_core() -> None:
    sender, _ = counters("absent_sender", cpus=CPUS[:1], progress="offload", offload_cpu=str(CPUS[1]))
    assert sender["offload_passes"] > 0
    assert sender["progress_wakeups"] == 0


def test_offload_with_no_spare_core_says_so_once_and_goes_on(tmp_path: Path) -> None:
    result = job("absent_sender", ranks=3, cpus=CPUS[:1], progress="offload", stats=str(tmp_path))
    assert result.status == 0
    assert result.errors.count("godwit:") == result.errors.count("no core is spare") == 1
    sender = read(tmp_path)[0]
    assert sender["progress_wakeups"] > 0
    assert sender["offload_passes"] == 0


def test_offload_to_a_missing_core_is_an_error() -> None:
    result = job(progress="offload", offload_cpu="8191")
    assert result.status != 0
    assert "CPU 8191" in result.errors
    assert "GODWIT_OFFLOAD_CPU" in result.errors


@pytest.mark.parametrize(
    ("name", "value", "good"),
    [
        ("GODWIT_PROGRESS", "fast", "independent, manual, offload"),
        ("GODWIT_SINGLE_COPY", "1", "on, off"),
        ("GODWIT_OFFLOAD_CPU", "-1", "auto, or a CPU number"),
    ],
)
@pytest.mark.parametrize("launcher", [(), (MPIEXEC, "-n", "2")], ids=["alone", "mpiexec"])
def test_a_bad_value_lists_the_good_ones(launcher: tuple[Path | str, ...], name: str, value: str, good: str) -> None:
    result = run(*launcher, COUNTED, env={name: value})
    words = " ".join(result.errors.split())
    assert result.status != 0
    assert f'{name} is "{value}"' in words
    assert good in words


def test_an_unknown_name_draws_one_warning() -> None:
    result = job(ranks=3, progres="manual")
    assert result.status == 0
    assert result.errors.count("godwit:") == 1
    assert "GODWIT_PROGRES is not a setting, and is ignored. The nearest is GODWIT_PROGRESS;" in " ".join(
        result.errors.split()
    )
