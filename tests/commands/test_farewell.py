"""What a PMI-1 launcher hears when MPI closes. Like Hydra and Slurm, this mock hangs up after "finalize"."""

import socket
import threading
from contextlib import ExitStack

import pytest
from jobs import PREFIX, start

RANKS = 6
REPLIES = {
    "init": "response_to_init",
    "get_my_kvsname": "my_kvsname kvsname=mock",
    "get_appnum": "appnum appnum=0",
    "get_universe_size": f"universe_size size={RANKS}",
    "put": "put_result",
    "barrier_in": "barrier_out",
    "finalize": "finalize_ack",
}


def serve(link, store, barrier, last_words):
    with link, link.makefile() as lines:
        command = None
        for line in lines:
            fields = dict(word.split("=", 1) for word in line.split())
            command = fields["cmd"]
            if command == "abort":
                break
            if command == "put":
                store[fields["key"]] = fields["value"]
            if command == "barrier_in":
                barrier.wait()
            found = f"value={store[fields['key']]}" if fields.get("key") in store else "rc=-1"
            link.sendall(f"cmd={REPLIES.get(command, f'get_result {found}')}\n".encode())
            if command == "finalize":
                break
        last_words.append(command)


def launch(stack, steps):
    """Starts the ranks on two nodes. Returns their jobs and servers, and a list that gets each rank's last request."""
    store = {"PMI_process_mapping": "(vector,(0,2,3))"}
    barrier, last_words, jobs, servers = threading.Barrier(RANKS), [], [], []
    for rank in range(RANKS):
        ours, theirs = socket.socketpair()
        env = {"PMI_FD": str(theirs.fileno()), "PMI_RANK": str(rank), "PMI_SIZE": str(RANKS)}
        with theirs:
            command = start(PREFIX / "tests/commands/leaving", *steps.split(), env=env, pass_fds=[theirs.fileno()])
            jobs.append(stack.enter_context(command))
        servers.append(threading.Thread(target=serve, args=(ours, store, barrier, last_words), daemon=True))
    for server in servers:
        server.start()
    return jobs, servers, last_words


@pytest.mark.parametrize(
    "steps", ["world _exit", "world exec", "session _exit", "session world exec", "world session session", "uneven"]
)
def test_the_launcher_hears_the_farewell(steps):
    with ExitStack() as stack:
        jobs, servers, last_words = launch(stack, steps)
        assert [job.finish() for job in jobs] == [(0, "finished\n", "")] + [(0, "", "")] * (RANKS - 1)
        for server in servers:
            server.join()
    assert last_words == ["finalize"] * RANKS


@pytest.mark.parametrize(("steps", "status"), [("session abort", 7), ("session exit", 3)])
def test_a_failure_in_a_later_session_is_no_farewell(steps, status):
    with ExitStack() as stack:
        jobs, servers, last_words = launch(stack, steps)
        assert jobs[-1].finish().status == status
        servers[-1].join()
        assert "finalize" not in last_words
