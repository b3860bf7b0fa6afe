"""The command line, and what a rank inherits."""

import os
import resource
import signal
from pathlib import Path

import pytest
from jobs import MPIEXEC, PREFIX, Word, run, script

PLACE_VARIABLES = {
    "PMI_RANK": "rank",
    "PMI_SIZE": "size",
    "MPI_LOCALRANKID": "local",
    "MPI_LOCALNRANKS": "locals",
    "OMPI_COMM_WORLD_NODE_RANK": "local",
    "MVP_COMM_WORLD_LOCAL_RANK": "local",
    "PALS_RANKID": "rank",
    "PALS_LOCAL_RANKID": "local",
    "PMI_LOCAL_RANK": "local",
    "PMI_LOCAL_SIZE": "locals",
} | {
    f"{mpi}_COMM_WORLD_{name}": kind
    for mpi in ("OMPI", "MV2")
    for name, kind in {"RANK": "rank", "SIZE": "size", "LOCAL_RANK": "local", "LOCAL_SIZE": "locals"}.items()
}


@pytest.mark.parametrize(
    "count",
    [
        ["-n", "3"],
        ["-np", "3"],
        ["--np=3"],
        ["--oversubscribe", "-n", "3", "--"],
        ["-memory-alloc-kinds", "mpi,system", "-n", "3"],
    ],
)
@pytest.mark.parametrize("name", ["mpiexec", "mpirun", "mpiexec.hydra"])
def test_rank_count(name: str, count: list[str]) -> None:
    result = run(PREFIX / "bin" / name, *count, "sh", "-c", "echo $PMI_RANK/$PMI_SIZE")
    assert (result.status, result.lines, result.errors) == (0, ["0/3", "1/3", "2/3"], "")


def test_default_count_follows_the_affinity() -> None:
    cpu = min(os.sched_getaffinity(0))
    assert run("taskset", "-c", cpu, MPIEXEC, "printenv", "PMI_SIZE").output == "1\n"


def test_arguments_arrive_unchanged() -> None:
    words = ["-n", "", "a b", "$HOME", "*", "'\"", "a:b", "line\nbreak"]
    assert run(MPIEXEC, "-n", 1, "printf", "<%s>", *words).output == "".join(f"<{word}>" for word in words)


def test_each_program_has_its_variables_and_folder(tmp_path: Path) -> None:
    show = ("sh", "-c", 'echo "$PMI_RANK|$A|$B|$C|$D|$KEPT|$(pwd -P)"')
    first: tuple[Word, ...] = ("-n", 2, "-x", "A=a=1", "-x", "KEPT", "-env", "B", "b b", "-wdir", tmp_path, *show)
    second = ("-genv", "C", "c", "-x", "D=d", "-env", "A=own", *show)
    result = run(MPIEXEC, *first, ":", *second, env={"KEPT": "kept"}, cwd="/")
    assert result.lines == [f"0|a=1|b b|c||kept|{tmp_path}", f"1|a=1|b b|c||kept|{tmp_path}", "2|own||c|d|kept|/"]


def test_only_the_documented_variables_are_added() -> None:
    def names(*launcher: Word) -> set[str]:
        return {entry.partition("=")[0] for entry in run(*launcher, "env", "-0").output.split("\0")}

    added = names(MPIEXEC, "-n", 1, "--bind-to", "core") - names()
    others = {name for name in added if not name.startswith("PMI_GODWIT")}
    assert others == {"LD_AUDIT", "VALGRIND_OPTS", "PMI_FD", *PLACE_VARIABLES}


def test_scripts_learn_their_place_under_every_mpis_names() -> None:
    show = "echo " + " ".join(f"${name}" for name in PLACE_VARIABLES)
    result = run(MPIEXEC, "--launcher", "fork", "--host", "a,b:2", "sh", "-c", show)
    places = [{"rank": r, "size": 3, "local": i, "locals": n} for r, i, n in [(0, 0, 1), (1, 0, 2), (2, 1, 2)]]
    assert result.lines == [" ".join(str(place[kind]) for kind in PLACE_VARIABLES.values()) for place in places]


def test_a_bare_name_is_found_on_the_ranks_path_or_in_its_folder(tmp_path: Path) -> None:
    (tmp_path / "hello").write_text("#!/bin/sh\necho hello\n")
    (tmp_path / "hello").chmod(0o755)
    assert run(MPIEXEC, "-n", 1, "-x", f"PATH={tmp_path}", "hello").output == "hello\n"
    assert run(MPIEXEC, "-n", 1, "-wdir", tmp_path, "hello").output == "hello\n"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "a program is missing"),
        ("-n 2 echo :", 2, "a program is missing"),
        ("-n", 2, "-n lacks its value"),
        ("-n 0 echo", 2, '"0" is no number of ranks'),
        ("-n 2x echo", 2, '"2x" is no number of ranks'),
        ("-n 99999999999999999999 echo", 2, "is no number of ranks"),
        ("-n 1000000 echo : -n 1000000 echo", 2, "at most"),
        ("--frobnicate echo", 2, "no option --frobnicate"),
        ("--tag-output=no echo", 2, "takes no value"),
        ("-env A", 2, "A has no value"),
        ("-x =1 echo", 2, "names no variable"),
        ("-wdir /dev/null echo", 2, "Not a directory"),
        ("--timeout nan echo", 2, "is no time"),
        ("--timeout -1 echo", 2, "is no time"),
        ("--bind-to chair echo", 2, "hwthread, core"),
        ("--abi lam echo", 2, "mpich, openmpi, standard"),
        ("-n 4 echo : -env GODWIT_PROGRESS fast echo", 2, "independent, manual, offload"),
        ("-n 4 no-such-program", 127, 'cannot find the program "no-such-program"'),
        ("-n 2 sleep 600 : ./no-such-program", 127, "cannot find the program"),
        ("-n 4 /dev/null", 126, "Permission denied"),
    ],
)
def test_a_mistake_gets_one_message(words: str, status: int, message: str) -> None:
    result = run(MPIEXEC, *words.split())
    assert (result.status, result.output, result.errors.count("\n")) == (status, "", 1)
    assert message in result.errors


def test_help_and_version() -> None:
    assert "--bind-to" in run(MPIEXEC, "--help").output
    assert "Godwit" in run(MPIEXEC, "--version").output


def test_ranks_get_an_empty_signal_mask_and_the_inherited_dispositions() -> None:
    def disturb() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGCHLD])
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    result = run(MPIEXEC, "-n", 1, "grep", "^Sig[BI]", "/proc/self/status", preexec_fn=disturb)
    blocked, ignored = (int(line.split()[1], 16) for line in result.lines)
    watched = sum(1 << number - 1 for number in (signal.SIGHUP, signal.SIGCHLD, signal.SIGPIPE, signal.SIGTERM))
    assert (result.status, blocked, ignored & watched) == (0, 0, 1 << signal.SIGHUP - 1)


def test_ranks_get_no_stray_descriptor() -> None:
    # Three standard ones, the PMI socket, the lifeline, and the folder that ls is reading.
    assert len(run(MPIEXEC, "-n", 3, "ls", "/proc/self/fd").lines) == 3 * 6


def test_many_ranks_fit_under_a_low_soft_limit_of_files() -> None:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 320))

    assert run(*script(100, "ulimit -n"), preexec_fn=limit).lines == ["32"] * 100
    refused = run(*script(200, "ulimit -n"), preexec_fn=limit)
    assert (refused.status, refused.output) == (1, "")
    assert "ulimit -Hn" in refused.errors


def test_closed_standard_descriptors() -> None:
    result = run("sh", "-c", '"$0" -n 2 sh -c "cat; echo out; echo err >&2" <&- >&-', MPIEXEC)
    assert result == (0, "", "err\nerr\n")
