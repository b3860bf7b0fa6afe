"""TCP as a user sees it: what travels, who may connect, and its settings. With -s, pytest shows the measured figures.

Every connection made here goes to a loopback port on which a rank of the test's own job listens.
"""

import json
import os
import random
import signal
import socket
import struct
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from jobs import ACTOR, MPIEXEC, PREFIX, Job, Result, Word, run, start

WIRED, COUNTED, STAND_IN = (PREFIX / "tests/commands" / name for name in ("wired", "counted", "stand_in"))
TWO_NODES = MPIEXEC, "--launcher", "fork", "--host", "a:1,b:1"
TCP = {"GODWIT_TRANSPORT": "tcp"}
MESSAGES = 60000  # as in wired.c
MAGIC, GREETING_BYTES = b"Godwit\4\0", 24
HOST = socket.gethostname()
USUAL_TERMS = "unset/unset/planned/library/auto/auto/128/auto/7/elsewhere"  # as in agreement.c, after the wire version


def measure(
    *program: Word, under: tuple[Word, ...] = (), env: dict[str, str] | None = None
) -> tuple[Counter[str], str]:
    """The counters of both ranks together, and the output."""
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        result = run(*under, MPIEXEC, "-n", 2, *program, env=TCP | {"GODWIT_STATS": folder} | (env or {}))
        assert (result.status, result.errors) == (0, "")
        for rank in range(2):
            total.update(json.loads(Path(folder, f"rank-{rank}.json").read_text()))
    return total, result.output


def stream(tags: int = 1, communicators: int = 1, **env: str) -> Counter[str]:
    total, _ = measure(WIRED, "stream", tags, communicators, env=env)
    assert MESSAGES <= total["messages_sent"] < MESSAGES + 50
    print(
        f"\ntags {tags or 'ever-changing'}, communicators {communicators}, {env}:",
        f"{total['header_bytes_sent'] / MESSAGES:.4f} header bytes a message, {total['packets_sent']} packets",
    )
    return total


def failure(result: Result) -> str:
    assert result.status != 0
    return " ".join(result.errors.split())


@pytest.mark.parametrize(
    ("tags", "communicators", "most"),
    [*((tags, 1, 3) for tags in range(1, 7)), (1, 6, 3), (2, 3, 3), (0, 1, 8), (0, 4, 8)],
)
def test_header_bytes_and_packets_of_bursts(tags: int, communicators: int, most: int) -> None:
    total = stream(tags, communicators)
    assert total["header_bytes_sent"] <= most * MESSAGES
    assert total["packets_sent"] <= MESSAGES / 4


def test_without_the_cache_each_message_bears_its_envelope() -> None:
    total = stream(GODWIT_HEADER_CACHE="off")
    assert total["header_cache_hits"] == 0
    assert total["header_bytes_sent"] >= 17 * MESSAGES


@pytest.mark.parametrize(
    ("env", "coalesces"),
    [
        ({"GODWIT_COALESCE": "off"}, False),
        ({"VIADEV_USE_COALESCE": "0"}, False),
        ({"MV2_USE_COALESCE": "0"}, False),
        ({"VIADEV_USE_COALESCE": "1"}, True),
        ({"MV2_USE_COALESCE": "1"}, True),
        ({"MV2_USE_COALESCE": "0", "GODWIT_COALESCE": "on"}, True),
    ],
)
def test_coalescing_and_its_aliases(env: dict[str, str], coalesces: bool) -> None:
    total = stream(6, 1, **env)
    assert total["packets_sent"] <= MESSAGES / 4 if coalesces else total["packets_sent"] >= total["messages_sent"]
    assert total["header_bytes_sent"] <= 3 * MESSAGES


@pytest.mark.parametrize("program", [(WIRED, "stream", 6, 1), (WIRED, "stream", 0, 1), (COUNTED, "absent_sender")])
def test_a_capture_agrees_with_the_counters(program: tuple[Word, ...]) -> None:
    if run("unshare", "--net", "true").status:
        pytest.skip("a network namespace needs root")
    total, captured = measure(
        *program, under=("unshare", "--net", sys.executable, Path(__file__).with_name("capture.py"))
    )
    print(f"\ncaptured {int(captured)}, counted {total['header_bytes_sent']} + {total['payload_bytes_sent']}")
    assert int(captured) == total["header_bytes_sent"] + total["payload_bytes_sent"]


def test_ping_pong_leaves_the_helper_asleep() -> None:
    total, _ = measure(COUNTED, "ping_pong")
    print(f"\n{total['progress_wakeups']} wake-ups for {total['messages_sent']} messages")
    assert total["progress_wakeups"] <= total["messages_sent"] / 100


@contextmanager
def gated(folder: Path, scene: str = "gated", ranks: int = 2, **env: str) -> Iterator[tuple[Job, list[int]]]:
    """Yields the job and its ranks' ports while the ranks wait outside MPI. Then the job must finish in silence."""
    with start(MPIEXEC, "-n", ranks, WIRED, scene, folder / "gate", env=TCP | env) as job:
        yield job, [listening_port(int(pid)) for pid in job.read_lines(ranks)]
        (folder / "gate").touch()
        assert job.finish() == (0, "", "")


def listening_port(pid: int) -> int:
    held = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            held.add(os.readlink(descriptor))
    rows = [line.split() for line in Path(f"/proc/{pid}/net/tcp").read_text().splitlines()[1:]]
    ((address, port),) = {tuple(row[1].split(":")) for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in held}
    assert socket.inet_ntoa(struct.pack("=I", int(address, 16))) == "127.0.0.1"
    return int(port, 16)


def call(port: int) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port))


def answer(caller: socket.socket, words: bytes) -> bytes:
    """The verdict on those words, or nothing if the rank hangs up."""
    assert caller.recv(GREETING_BYTES, socket.MSG_WAITALL).startswith(MAGIC)
    with suppress(ConnectionError):
        caller.sendall(words)
        return caller.recv(1)
    return b""


def hello(secret: bytes, rank: int = 0, magic: bytes = MAGIC, job: int = 0) -> bytes:
    return magic + secret + struct.pack("=iQ", rank, job)


@pytest.mark.parametrize("ranks", [2, 3, 16])
@pytest.mark.parametrize("progress", ["manual", "independent"])
def test_all_ranks_dial_each_other_at_once(tmp_path: Path, ranks: int, progress: str) -> None:
    # Under manual progress nobody answers a call until every rank has made all of its own.
    with gated(tmp_path, "crossed", ranks, GODWIT_PROGRESS=progress) as (_, ports):
        assert len(set(ports)) == ranks


def test_strangers_are_turned_away(tmp_path: Path) -> None:
    noise = random.Random(1).randbytes(100000)
    with gated(tmp_path) as (_, ports):
        for port in ports:
            call(port).close()
            for words in (
                b"GET /index HTTP/1.1\r\nHost: localhost\r\n\r\n",
                noise,
                hello(bytes(16)),
                hello(bytes(16), 1),
            ):
                with call(port) as caller:
                    assert answer(caller, words) == b""


@pytest.mark.parametrize("scene", ["gated", "crossed"])
@pytest.mark.parametrize("progress", ["manual", "independent"])
def test_silent_callers_stall_nothing(tmp_path: Path, scene: str, progress: str) -> None:
    # They stay until the job has ended. When the ranks have dialled first, their calls are the oldest, and are dropped.
    with ExitStack() as callers, gated(tmp_path, scene, GODWIT_PROGRESS=progress) as (_, ports):
        for number in range(600):
            callers.enter_context(call(ports[number % 2])).send(MAGIC[: number % 3])


@contextmanager
def with_stand_in(folder: Path, terms: str = f"4/{USUAL_TERMS}") -> Iterator[Job]:
    with start(*TWO_NODES, "-n", 1, STAND_IN, terms, ":", "-n", 1, WIRED, "gated", folder / "gate") as job:
        yield job


def read_card(job: Job) -> tuple[bytes, bytes, int]:
    """Rank 1's name, secret and port."""
    credentials, port, *_ = max(job.read_lines(2), key=len).split(",")
    return bytes.fromhex(credentials[:32]), bytes.fromhex(credentials[32:]), int(port)


def test_only_the_secret_admits_and_a_bad_frame_ends_the_job(tmp_path: Path) -> None:
    with with_stand_in(tmp_path) as job:
        name, secret, port = read_card(job)
        near_misses = [hello(bytes([secret[0] ^ 1]) + secret[1:]), hello(secret[:-1] + bytes([secret[-1] ^ 128]))]
        wrong_ranks = [hello(secret, rank) for rank in (-1, 1, 2)] + [hello(secret, job=5)]
        for words in *near_misses, *wrong_ranks, hello(name), hello(secret, magic=b"Godwit\2\0"):
            with call(port) as caller:
                assert answer(caller, words) == b""
        with call(port) as caller:
            assert answer(caller, hello(secret)) == b"W"
            caller.sendall(b"\xff" * 8)
            assert "it sent a frame that makes no sense" in failure(job.finish())


def test_the_secret_is_fresh_and_on_no_command_line_or_environment(tmp_path: Path) -> None:
    secrets = set()
    for _ in range(2):
        with with_stand_in(tmp_path) as job:
            _, secret, _ = read_card(job)
            secrets.add(secret)
            assert len(job.processes()) >= 3
            for pid in job.processes():
                shown = Path(f"/proc/{pid}/cmdline").read_bytes() + Path(f"/proc/{pid}/environ").read_bytes()
                assert secret not in shown
                assert secret.hex().encode() not in shown.lower()
    assert len(secrets) == 2


def test_another_wire_version_names_both_sides(tmp_path: Path) -> None:
    with with_stand_in(tmp_path, f"0/{USUAL_TERMS}") as job:
        words = failure(job.finish())
    assert "rank 1 on " in words
    assert "wire version is 4 here, but 0 for rank 0 on elsewhere." in words


@pytest.mark.parametrize(
    ("name", "value", "usual"),
    [
        ("GODWIT_TRANSPORT", "tcp", "auto"),
        ("GODWIT_ALGORITHMS", "bcast:chain", "unset"),
        ("GODWIT_THRESHOLDS", "fan:4", "unset"),
    ],
)
@pytest.mark.parametrize("odd_rank", [0, 1])
def test_differing_settings_name_both_sides(name: str, value: str, usual: str, odd_rank: int) -> None:
    first, second = (("-n", 1, "env", f"{name}={value if rank == odd_rank else ''}", ACTOR) for rank in range(2))
    words = failure(run(MPIEXEC, *first, ":", *second))
    here, there = (value, usual) if odd_rank else (usual, value)
    assert f"rank 1 on {HOST}" in words
    assert f"{name} is {here} here, but {there} for rank 0 on {HOST}." in words


def test_ranks_listen_within_their_range_of_ports(tmp_path: Path) -> None:
    with gated(tmp_path, ranks=4, GODWIT_PORTS="21000-21099") as (_, ports):
        assert all(21000 <= port <= 21099 for port in ports)


def test_a_range_with_no_free_port_says_so() -> None:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        words = failure(run(MPIEXEC, "-n", 2, ACTOR, env=TCP | {"GODWIT_PORTS": str(holder.getsockname()[1])}))
    assert "Address already in use. Give GODWIT_PORTS a free port" in words


@pytest.mark.parametrize("value", ["lo", "127.0.0.1", "127.0.0.0/8", "none0, lo", "^none0", "^fd00::/8"])
def test_good_interfaces(value: str) -> None:
    assert run(MPIEXEC, "-n", 2, ACTOR, env=TCP | {"GODWIT_INTERFACES": value}).status == 0


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        *(("PORTS", value, "Give a range such as") for value in ("http", "0", "9-8", "1-65536", "5-", "5,6", "-5")),
        *(("INTERFACES", value, "no subnet") for value in ("127.0.0.0/33", "lo/8", "127.0.0.0/", "::/129", "::/-1")),
        *(("INTERFACES", value, "no running interface") for value in ("none0", "^::/0")),
    ],
)
def test_bad_ports_and_interfaces(name: str, value: str, remedy: str) -> None:
    words = failure(run(MPIEXEC, "-n", 2, ACTOR, env=TCP | {f"GODWIT_{name}": value}))
    assert f"GODWIT_{name}" in words
    assert f'"{value}"' in words
    assert remedy in words


def test_a_killed_rank_ends_the_job_with_its_own_status() -> None:
    result = run(MPIEXEC, "-n", 3, ACTOR, "signal", int(signal.SIGKILL), env=TCP)
    assert result.status == 128 + signal.SIGKILL
    assert "rank 2" in result.errors


def test_a_rank_that_vanishes_unknown_to_the_launcher_is_named() -> None:
    # The shell outlives its program, so only the connection can tell.
    last = "sh", "-c", f'"$0" signal {int(signal.SIGKILL)}; sleep 600', ACTOR
    words = failure(run(MPIEXEC, "-n", 1, ACTOR, ":", "-n", 1, *last, env=TCP))
    assert "rank 1" in words


def test_a_full_socket_behind_a_busy_rank_is_no_failure() -> None:
    env = TCP | {"GODWIT_LINK_TIMEOUT": "1", "GODWIT_PROGRESS": "manual"}
    assert run(MPIEXEC, "-n", 2, WIRED, "stuffed", 16000, 4, env=env) == (0, "", "")
