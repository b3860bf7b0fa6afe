"""The tests that every other launcher must pass. A module imports them and supplies the `launcher` fixture."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from cluster import Cluster, Word, wait_until

SOURCE = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ.get("TEST_PREFIX", SOURCE / "build")).resolve()
LAUNCHERS = Path(os.environ.get("TEST_LAUNCHERS", Path.home() / ".cache/mpi-peers"))
PROGRAM = PREFIX / "tests/cluster/standard_launched"
LEAVING = PREFIX / "tests/commands/leaving"

# Each layout gives the ranks' hosts, by number.
LAYOUTS = {"one-host": "000", "block": "00112233", "cyclic": "01230123", "uneven": "0000123"}


@dataclass
class Launcher:
    cluster: Cluster
    command: Sequence[Word]
    layouts: dict[str, str]  # the options that ask for each of LAYOUTS
    env: dict[str, str] = field(default_factory=dict)
    abort_statuses: Sequence[int] = (7,)

    def run(self, layout: str, *words: Word) -> subprocess.CompletedProcess[str]:
        """Runs a job, which must leave nothing behind."""
        result = self.cluster[0].run(*self.command, *self.layouts[layout].split(), *words, env=self.env)
        wait_until(lambda: not self.cluster.leftovers())
        return result


def hosts_of(layout: str) -> str:
    return " ".join(f"node{number}" for number in LAYOUTS[layout]) + "\n"


def output_of(result: subprocess.CompletedProcess[str]) -> str:
    """The job must have succeeded. Only the launcher may have had something to say."""
    assert result.returncode == 0, result.stderr
    assert "godwit:" not in result.stderr
    return result.stdout


class TestLauncher:
    @pytest.mark.parametrize("layout", LAYOUTS)
    def test_a_job_runs(self, launcher: Launcher, layout: str) -> None:
        result = launcher.run(layout, PROGRAM)
        assert output_of(result) == hosts_of(layout)

    def test_the_mpich_abi_runs(self, launcher: Launcher) -> None:
        result = launcher.run("uneven", PROGRAM.with_name("mpich_launched"))
        assert output_of(result) == hosts_of("uneven")

    @pytest.mark.parametrize("layout", LAYOUTS)
    def test_the_longest_values_arrive(self, launcher: Launcher, layout: str, tmp_path: Path) -> None:
        # The probe holds the boot layer itself, so it looks for modules as a library in its place would.
        (tmp_path / "lib").mkdir()
        (tmp_path / "lib/godwit").symlink_to(PREFIX / "lib/godwit")
        result = launcher.run(layout, shutil.copy(PREFIX / "tests/commands/boot_probe", tmp_path / "lib"))
        nodes = [line.partition(": ")[2].replace(" ", "") for line in result.stdout.splitlines()]
        assert (result.returncode, nodes) == (0, [LAYOUTS[layout]] * len(LAYOUTS[layout])), result.stderr

    @pytest.mark.parametrize("layout", ["one-host", "block"])
    def test_abort_ends_the_job(self, launcher: Launcher, layout: str) -> None:
        result = launcher.run(layout, PROGRAM, "abort")
        assert result.returncode in launcher.abort_statuses, result.stderr

    @pytest.mark.parametrize("layout", ["one-host", "block"])
    def test_a_crash_ends_the_job(self, launcher: Launcher, layout: str) -> None:
        assert launcher.run(layout, PROGRAM, "crash").returncode != 0

    def test_finalize_may_be_an_exit_handler(self, launcher: Launcher) -> None:
        result = launcher.run("one-host", PROGRAM, "atexit")
        assert output_of(result) == hosts_of("one-host")

    @pytest.mark.parametrize("steps", ["world _exit", "world exec", "session _exit", "world session session exec"])
    def test_a_rank_may_leave_in_any_way(self, launcher: Launcher, steps: str) -> None:
        assert output_of(launcher.run("block", LEAVING, *steps.split())) == "finished\n"

    def test_closing_a_session_waits_for_nobody(self, launcher: Launcher) -> None:
        assert output_of(launcher.run("block", LEAVING, "uneven")) == "finished\n"

    @pytest.mark.parametrize("steps", ["session abort", "session exit", "session crash", "world abort", "world exit"])
    def test_a_failure_in_a_later_session_ends_the_job(self, launcher: Launcher, steps: str) -> None:
        assert launcher.run("block", LEAVING, *steps.split()).returncode != 0

    def test_a_ranks_child_is_a_job_of_its_own(self, launcher: Launcher) -> None:
        result = launcher.run("one-host", PROGRAM, "child", PROGRAM)
        assert output_of(result) == hosts_of("one-host") + "node0\n"
