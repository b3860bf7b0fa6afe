"""Both ends of PMI-1: the client alone, under mpiexec and under other launchers, and the server with other clients."""

import socket
import sys

import pytest
from jobs import BOOT_PROBE, MPIEXEC, Result, run, script, start

ALONE = "rank 0/1 program -1 local 0/1 nodes 1: 0\n"

# Sends each argument as a request, and prints the reply.
CLIENT = """
import os, socket, sys
link = socket.socket(fileno=int(os.environ["PMI_FD"])).makefile("rw")
for request in sys.argv[1:]:
    print(request, file=link, flush=True)
    print(link.readline(), end="")
"""


def under_other_launcher(mapping: str | None, *arguments: str) -> tuple[Result, list[str]]:
    """Runs the probe as rank 2 of 5, which rank 0 has found alone on its host."""
    store = {"mapping0-0": "(vector,(0,1,2),(1,1,1))"} | ({} if mapping is None else {"PMI_process_mapping": mapping})
    return probe_serve(store, 2, 5, *arguments)


def probe_serve(store: dict[str, str], own_rank: int, size: int, *arguments: str) -> tuple[Result, list[str]]:
    """Runs the probe under a launcher whose replies are terse and oddly ordered. Lists its requests."""
    for rank in set(range(size)) - {own_rank}:
        card = "".join(chr(33 + (rank + i) % 94) for i in range(511)).replace("\\", "/")
        store |= {f"card-{rank}": card, f"later-{rank}": card}
    replies = {
        "init": "pmi_subversion=1 pmi_version=1  cmd=response_to_init",
        "get_my_kvsname": "cmd=my_kvsname kvsname=theirs extra=1",
        "get_appnum": "cmd=appnum appnum=3",
        "get_universe_size": "cmd=universe_size rc=-1",
        "put": "cmd=put_result rc=0 msg=success",
        "get": "cmd=get_result rc=-1 msg=missing value=unknown",
        "barrier_in": "cmd=barrier_out",
        "finalize": "cmd=finalize_ack",
    }
    requests = []
    ours, theirs = socket.socketpair()
    env = {"PMI_FD": str(theirs.fileno()), "PMI_RANK": str(own_rank), "PMI_SIZE": str(size)}
    env["PMI_GODWIT"] = "1 0 1 (vector,(0,1,1))"
    with ours, start(BOOT_PROBE, *arguments, env=env, pass_fds=[theirs.fileno()]) as job:
        theirs.close()
        for line in ours.makefile():
            requests.append(line.strip())
            fields = dict(word.split("=", 1) for word in line.split())
            assert fields.get("kvsname", "theirs") == "theirs"
            assert "quiet" not in fields
            if fields["cmd"] == "put":
                store[fields["key"]] = fields["value"]
            if fields["cmd"] == "get" and fields["key"] in store:
                ours.sendall(f"cmd=get_result value={store[fields['key']]}\n".encode())
            elif fields["cmd"] != "abort":
                ours.sendall(f"{replies[fields['cmd']]}\n".encode())
        return job.finish(), requests


@pytest.mark.parametrize("env", [{}, {"SLURM_NTASKS": "8"}, {"SLURM_STEP_NUM_TASKS": "1"}, {"PMI_FD": "-1"}])
def test_alone(env: dict[str, str]) -> None:
    assert run(BOOT_PROBE, env=env) == (0, ALONE, "")


def test_under_mpiexec() -> None:
    result = run(MPIEXEC, "-n", 2, BOOT_PROBE, ":", BOOT_PROBE, env={"SLURM_STEP_NUM_TASKS": "4", "PMIX_RANK": "0"})
    assert result.lines == [f"rank {rank}/3 program {rank // 2} local {rank}/3 nodes 1: 0 0 0" for rank in range(3)]
    assert (result.status, result.errors) == (0, "")


def test_the_plain_protocol_gives_the_same_answers() -> None:
    plain = ("env", "-u", "PMI_GODWIT", BOOT_PROBE)
    assert run(MPIEXEC, "-n", 2, *plain, ":", *plain).lines == run(MPIEXEC, "-n", 2, BOOT_PROBE, ":", BOOT_PROBE).lines


@pytest.mark.parametrize(
    ("mapping", "expected"),
    [
        ("(vector,(0,1,1))", "local 2/5 nodes 1: 0 0 0 0 0"),
        ("(vector,(0,2,2))", "local 0/2 nodes 2: 0 0 1 1 0"),
        ("(vector,(7,1,1),(3,1,1))", "local 1/3 nodes 2: 0 1 0 1 0"),
        ("", "local 0/1 nodes 2: 0 0 1 0 0"),
        pytest.param("(vector" + ",(0,1,1)" * 1000 + ")", "local 0/1 nodes 2: 0 0 1 0 0", id="too-long"),
        (None, "local 0/1 nodes 2: 0 0 1 0 0"),
    ],
)
def test_under_another_launcher(mapping: str | None, expected: str) -> None:
    result, requests = under_other_launcher(mapping)
    assert result == (0, f"rank 2/5 program 3 {expected}\n", "")
    assert requests.index("cmd=finalize") == len(requests) - 1


def test_with_no_mapping_only_rank_0_reads_every_host() -> None:
    """This irregular mapping takes several values. A job so large says its farewell at exit."""
    size, numbers = 1100, {"own": 0}
    hosts = ["own"] + [f"far{rank * rank % 601 % 37}" for rank in range(1, size)]
    nodes = " ".join(str(numbers.setdefault(host, len(numbers))) for host in hosts)
    store = {f"host-{rank}": host for rank, host in enumerate(hosts)}
    for rank, gets in ((0, size), (7, 0)):
        result, requests = probe_serve(store, rank, size)
        assert (result.status, result.errors) == (0, "")
        assert result.output.endswith(f"nodes {len(numbers)}: {nodes}\n")
        assert sum("cmd=get " in request and "key=host-" in request for request in requests) == gets
        assert requests.index("cmd=finalize") == len(requests) - 1
    assert "mapping1022-0" in store


def test_abort_before_opening() -> None:
    assert run(BOOT_PROBE, 5).status == 5
    assert run(MPIEXEC, "-n", 1, "sleep", 600, ":", BOOT_PROBE, 0).status == 0
    result, requests = under_other_launcher(None, "256")
    assert (result.status, requests[-1]) == (1, "cmd=abort exitcode=1")


@pytest.mark.parametrize(
    "variable",
    ["PMIX_RANK=0", "SLURM_STEP_NUM_TASKS=2", "OMPI_COMM_WORLD_SIZE=2", "PMI_SIZE=2", "PMI_PORT=x", "PMI_FD=99"],
)
def test_a_launcher_that_cannot_be_reached_is_an_error(variable: str) -> None:
    result = run("env", variable, BOOT_PROBE)
    assert (result.status, result.output) == (1, "")
    assert variable in result.errors


def test_a_script_may_run_one_program_after_another() -> None:
    result = run(*script(3, 'exec 3>&1 9>&1; "$0" && "$0"'), BOOT_PROBE)
    assert (result.status, len(result.lines), result.errors) == (0, 6, "")


def test_a_rank_that_skips_the_second_program_ends_the_job() -> None:
    result = run(*script(2, '"$0" && "$0"'), BOOT_PROBE, ":", BOOT_PROBE)
    assert result.status == 1
    assert "other ranks wait for it" in result.errors


def test_the_server_states_its_limits() -> None:
    requests = ["cmd=init pmi_version=2 pmi_subversion=0", "cmd=get_maxes", "cmd=finalize"]
    assert run(MPIEXEC, "--abi", "none", "-n", 1, sys.executable, "-c", CLIENT, *requests).output.splitlines() == [
        "cmd=response_to_init rc=-1 pmi_version=1 pmi_subversion=1",
        "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024",
        "cmd=finalize_ack rc=0",
    ]


@pytest.mark.parametrize(
    "line",
    ["hello", "cmd=get", "cmd=put key=a value=" + "x" * 1500, "x" * 5000],
    ids=["word", "no-key", "long-value", "long-line"],
)
def test_a_bad_request_ends_the_job(line: str) -> None:
    result = run(MPIEXEC, "-n", 1, sys.executable, "-c", CLIENT, line)
    assert result.status == 1
    assert "no PMI-1 request" in result.errors
