"""Registrations are reused and never stale. It needs Linux 5.12 with userfaultfd, and an RDMA device or Soft-RoCE."""

import os
import subprocess
from pathlib import Path

import pytest

PREFIX = Path(os.environ.get("TEST_PREFIX", Path(__file__).resolve().parents[2] / "build"))


def check(*cases: str, under: tuple[str | Path, ...] = (), **settings: str) -> None:
    env = {name: value for name, value in os.environ.items() if not name.startswith("FI_")}
    env |= {"GODWIT_TRANSPORT": "ofi", "GODWIT_RDMA": "rc"} | settings
    job = [PREFIX / "bin/mpiexec", "--timeout", "900", "-n", "2", PREFIX / "tests/verbs_registrations", *cases]
    output = subprocess.run([*under, *job], env=env, stdout=subprocess.PIPE, text=True, check=False)
    assert output.returncode == 0, output.stdout
    assert all(f"{case}: 0 wrong words" in output.stdout for case in cases if case != "all")


@pytest.mark.parametrize("matching", ["library", "fabric"])
def test_memory_that_changes(matching: str) -> None:
    check("all", GODWIT_MATCHING=matching)


def test_nothing_is_cached_where_userfaultfd_is_refused() -> None:
    refusal = (PREFIX / "tests/environments/refuse", "userfaultfd", "--")
    check("reuse", "system_call", "mremap_onto", under=refusal, TEST_UNCACHED="1")


@pytest.mark.parametrize(("name", "value"), [("FI_MR_CACHE_MONITOR", "disabled"), ("FI_MR_CACHE_MAX_COUNT", "0")])
def test_the_users_setting_stands(name: str, value: str) -> None:
    check("reuse", under=("env", f"{name}={value}"), TEST_UNCACHED="1")


@pytest.mark.parametrize("rdma", ["rc", "ud"])
def test_fork_on_a_kernel_that_seems_old(rdma: str) -> None:
    check("fork", "kept_from_children", GODWIT_RDMA=rdma, TEST_OLD_KERNEL="1")
