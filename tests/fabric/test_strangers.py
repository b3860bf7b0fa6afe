"""A job drops the packets of an endpoint that has not greeted it with the job's id."""

import subprocess

import pytest
from jobs import MPIEXEC, PREFIX, start

FOLDER = PREFIX / "tests/fabric"


@pytest.mark.parametrize("manner", ["silent", "greets"])
@pytest.mark.parametrize("provider", ["tcp;ofi_rxm", "udp;ofi_rxd"])
def test_a_job_gets_only_its_own_messages(provider: str, manner: str) -> None:
    env = {"GODWIT_TRANSPORT": "ofi", "GODWIT_OFI_PROVIDER": provider, "GODWIT_INTERFACES": "lo"}
    with start(MPIEXEC, "--timeout", 50, "-n", 2, FOLDER / "visited", env=env, stdin=subprocess.PIPE) as job:
        assert job.process.stdin and job.process.stdout
        visits = 0
        while port := job.process.stdout.readline().strip():
            subprocess.run([FOLDER / "stranger", provider, port, manner], check=True, timeout=30)
            job.process.stdin.write(b"\n")
            visits += 1
        assert job.finish() == (0, "", "")
    assert visits == 2
