"""Other MPIs' flags, variables and files. `login` stands in for ssh, on addresses that are never contacted."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from jobs import BOOT_PROBE, MPIEXEC, SOURCE, Word, run, start

FORK = (MPIEXEC, "--launcher", "fork")
LOGIN = Path(__file__).with_name("login")
HOSTS = ",".join(f"233.252.0.{number}" for number in (1, 2, 3))
CHAIN = (MPIEXEC, "--launcher-exec", LOGIN, "--fan-out", 1, "--host", HOSTS)
BOTH = ("sh", "-c", "echo out$PMI_RANK; echo err$PMI_RANK >&2")


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def files() -> dict[str, list[str]]:
    return {str(path): sorted(path.read_text().splitlines()) for path in Path().rglob("*") if path.is_file()}


def test_the_docs_hold_the_table_of_flags() -> None:
    table = run(MPIEXEC, "--help-markdown").output
    assert f"-->\n\n{table}\n" in (SOURCE / "docs/flags.md").read_text()
    names = [name.lstrip("-") for row in table.splitlines() for name in re.findall(r"`(-[-\w]+)", row.split(" | ")[0])]
    assert len(names) == len(set(names)) > 100
    assert set(names) <= set(re.findall(r" --?([-\w]+)", run(MPIEXEC, "--help").output))


@pytest.mark.parametrize(
    "words",
    [
        "--mca pml ucx --mca btl ^vader,tcp,openib,uct --mca coll ^hcoll",
        "--allow-run-as-root --oversubscribe -q --report-state-on-timeout",
        "-genvall -envall -perhost 2 -bootstrap ssh -r ssh -rmk user -usize INFINITE",
        "-genvnone -iface lo",
        "--pmi pmix --no-vni",
        "--use-hwthread-cpus --bind-to core:overload-allowed --stdin none",
    ],
)
def test_ranks_meet(words: str) -> None:
    result = run(MPIEXEC, "-n", 2, *words.split(), BOOT_PROBE)
    assert (result.status, [line.split()[1] for line in result.lines], result.errors) == (0, ["0/2", "1/2"], "")


def test_what_is_ignored_is_noted_once() -> None:
    env = {"OMPI_MCA_rmaps_dist_device": "x", "OMPI_MCA_coll_hcoll_enable": "0", "I_MPI_PIN_PROCS": "0"}
    result = run(*FORK, "--host", "a,b", "-print-all-exitcodes", "-tune", "-membind", "firsttouch", "true", env=env)
    assert (result.status, result.errors.count("\n")) == (0, 1)
    assert ": -print-all-exitcodes, -tune, -membind, OMPI_MCA_rmaps_dist_device, I_MPI_PIN_PROCS." in result.errors


def test_a_placement_for_one_program_is_noted() -> None:
    first = (MPIEXEC, "--bind-to", "core", "--bind-to", "none", "true", ":", "--bind-to")
    assert run(*first, "none", "true") == (0, "", "")
    assert ": --bind-to none for only one program." in run(*first, "share", "true").errors


@pytest.mark.parametrize("name", ["MPIEXEC_TIMEOUT", "I_MPI_JOB_TIMEOUT"])
def test_a_variable_limits_the_time(name: str) -> None:
    result = run(MPIEXEC, "-n", 1, "sleep", 600, env={name: "0.01"})
    assert result.status == 124
    assert name in result.errors
    assert run(MPIEXEC, "-n", 1, "--timeout", 0, "true", env={name: "soon"}).status == 0
    assert run(MPIEXEC, "-n", 1, "true", env={name: "-1"}).status == 0
    assert f"Give {name} a number" in run(MPIEXEC, "true", env={name: "soon"}).errors


def test_runtime_options() -> None:
    assert run(MPIEXEC, "-n", 1, "--runtime-options", "timeout=0:0:0.01", "sleep", 600).status == 124
    assert run(MPIEXEC, "--host", HOSTS, "--runtime-options", "donotlaunch", "echo", "ran") == (0, "", "")


@pytest.mark.parametrize(
    ("env", "words", "sizes"),
    [
        ({"I_MPI_PERHOST": "2"}, "--host a,b", "2 2 2 2"),
        ({"I_MPI_PERHOST": "2"}, "--host a,b -N 1", "1 1"),
        ({}, "--host a,b -genv I_MPI_PERHOST 2", "2 2 2 2"),
        ({"HYDRA_HOST_FILE": "hosts"}, "", "1 2 2"),
        ({"I_MPI_HYDRA_HOST_FILE": "hosts"}, "--host c", "1"),
        ({}, "-hosts-group n[1-3]", "1 1 1"),
    ],
)
def test_variables_place_ranks(env: dict[str, str], words: str, sizes: str) -> None:
    Path("hosts").write_text("a:2\nb\n")
    assert run(*FORK, *words.split(), "printenv", "MPI_LOCALNRANKS", env=env).lines == sizes.split()


@pytest.mark.parametrize(
    ("env", "words", "settings"),
    [
        ({"OMPI_MCA_btl": "tcp,self"}, "", "TRANSPORT=tcp"),
        ({"OMPI_MCA_btl": "tcp,self"}, "--mca btl self,sm,tcp", "TRANSPORT=shm,tcp"),
        ({"OMPI_MCA_btl": "self", "GODWIT_TRANSPORT": "shm,tcp"}, "", "TRANSPORT=shm,tcp"),
        ({"OMPI_MCA_btl": "tcp,self"}, "--no-variables", ""),
        ({"OMPI_MCA_btl": "^openib"}, "", ""),
        ({"OMPI_MCA_btl": "^openib"}, "--mca pml ob1", "TRANSPORT=shm,tcp"),
        ({"OMPI_MCA_pml": "ucx"}, "--mca btl self", ""),
        ({"OMPI_MCA_btl_tcp_if_exclude": "docker0"}, "", "INTERFACES=^docker0"),
        ({}, "-x GODWIT_INTERFACES=lo -iface eth7", "INTERFACES=lo"),
        ({"I_MPI_HYDRA_IFACE": "eth7"}, "", "INTERFACES=eth7"),
        ({}, "--tune tuning", "INTERFACES=lo PROGRESS=manual TRANSPORT=tcp"),
        ({}, "--mca pml cm", "MATCHING=fabric"),
    ],
)
def test_settings_reach_every_host(env: dict[str, str], words: str, settings: str) -> None:
    Path("tuning").write_text("# site\nbtl = tcp, self\n-mca btl_tcp_if_include lo -x GODWIT_PROGRESS=manual\n")
    result = run(*FORK, "--host", "a,b", *words.split(), "env", env=env)
    found = [line.removeprefix("GODWIT_") for line in result.lines if line.startswith("GODWIT_")]
    assert (result.status, found) == (0, sorted(settings.split() * 2))


def test_arguments_for_ssh() -> None:
    Path("ssh").write_text(f'#!/bin/sh\necho "$*" >arguments\nwhile [ $# -gt 3 ]; do shift; done\nexec {LOGIN} "$@"\n')
    Path("ssh").chmod(0o755)
    env = {"PATH": f"{Path.cwd()}:{os.environ['PATH']}", "HYDRA_LAUNCHER_EXTRA_ARGS": "--external-launcher"}
    for words, expected in ((), "-x -T 233"), (("--mca", "plm_rsh_args", "-p 22;id"), "-x -T -p 22;id 233"):
        assert run(MPIEXEC, "--host", "233.252.0.1", *words, "true", env=env).status == 0
        assert Path("arguments").read_text().startswith(expected)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("-genvnone -genv C c", "//c"),
        ("-genvlist B,AB", "/b/"),
        ("-genvnone -envlist A", "a//"),
        ("-genvnone -envall", "a/b/"),
        ("-genvexcl A", "/b/"),
    ],
)
def test_which_variables_are_passed(words: str, expected: str) -> None:
    result = run(*CHAIN, *words.split(), "sh", "-c", "echo $A/$B/$C $HOME", env={"A": "a", "B": "b", "HOME": "/h"})
    assert result.lines == [f"{expected} /h"] * 3


def test_prefix_path_and_gpus() -> None:
    env = {"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": "/l"}
    show = ("sh", "-c", "echo $PATH $LD_LIBRARY_PATH $CUDA_VISIBLE_DEVICES")
    result = run(MPIEXEC, "--prefix", "/p", "-gpus-per-proc", 2, *show, ":", "-path", "/q", *show, env=env)
    assert result.lines == ["/p/bin:/usr/bin:/bin /p/lib:/l 0,1", "/q:/p/bin:/usr/bin:/bin /p/lib:/l 2,3"]


def test_each_program_has_its_initial_error_handler() -> None:
    show = ("sh", "-c", "echo $PMI_RANK $GODWIT_INITIAL_ERRHANDLER")
    result = run(MPIEXEC, "-initial-errhandler", "MPI_ERRORS_RETURN", *show, ":", *show)
    assert result.lines == ["0 mpi_errors_return", "1"]


@pytest.mark.parametrize(
    "text",
    [
        b'-genv G g\n-n 2 -x X=x ./show "a b" $HOME\n./show `id`#\n',
        b"\xef\xbb\xbf# caf\xe9\r\n-genv G g -np\xc2\xa02 \\ \r\n\t-env X x ./show a' 'b $HOME"
        b" : # c \\\r\n\r\n./show `id`#",
    ],
)
@pytest.mark.parametrize("flag", ["-configfile", "--app"])
def test_a_config_file_is_needed_only_on_the_first_host(flag: str, text: bytes) -> None:
    Path("show").write_text('#!/bin/sh\necho "$PMI_RANK $G$X$E|$1|$2"\n')
    Path("show").chmod(0o755)
    reading, writing = os.pipe()
    os.write(writing, text)
    os.close(writing)
    result = run(*CHAIN, flag, f"/dev/fd/{reading}", "-env", "E", "e", pass_fds=[reading])
    os.close(reading)
    assert (result.lines, result.errors) == (["0 gxe|a b|$HOME", "1 gxe|a b|$HOME", "2 ge|`id`#|"], "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"echo\n\n-n 0 echo", 'jobs, line 3: "0" is no number of ranks'),
        (b"echo\n-n 2\n", "jobs, line 2: a program is missing"),
        (b"echo 'a\nb'", "jobs, line 1: a quote (') is not closed"),
        (b"--app jobs", "jobs, line 1: a config file cannot name another"),
        (b"# nothing\n", "jobs names no program"),
        (b"\x1b[32m-n 2 echo", "jobs, line 1: it holds the control byte 0x1b"),
        ("echo".encode("utf-16"), "ASCII or UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_config_file(text: bytes, message: str) -> None:
    Path("jobs").write_bytes(text)
    result = run(MPIEXEC, "-configfile", "jobs")
    assert (result.status, result.output, result.errors.count("\n")) == (2, "", 1)
    assert message in result.errors


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-initial-errhandler quiet", "mpi_errors_return"),
        ("--stdin first", "--stdin"),
        ("-n 2 -s 2", "the last is 1"),
        ("-prepend-pattern %q", '-prepend-pattern has "%q"'),
        ("-outfile-pattern out%", "-outfile-pattern"),
        ("-outfile-pattern /dev/null/%r", "cannot create the output file"),
        ("--output xml", "--output does not take"),
        ("--display colours", "cannot display"),
        ("-configfile /dev/zero", "16 MiB"),
        ("--tune missing", "cannot read the parameter file missing"),
    ],
)
def test_mistakes(words: str, message: str) -> None:
    result = run(MPIEXEC, *words.split(), "echo")
    assert (result.status, result.output, result.errors.count("\n")) == (2, "", 1)
    assert message in result.errors


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ("-prepend-rank", r"\[1\] err1"),
        ("-prepend-pattern %h/%p/%r/%g/%%/%t:", r"b/1/1/0/%/\d+:err1"),
        ("--output tag", r"\[1,1\]<stderr>: err1"),
        ("--timestamp-output", r"\[\w+ \w+ +\d+ [\d:]+ \d+\]<stderr>: err1"),
        ("-prepend-timestamp -l", r"[-\d]+ [\d:]+ : \[1\] err1"),
    ],
)
def test_labels(words: str, line: str) -> None:
    result = run(*FORK, "--host", "a,b", *words.split(), *BOTH, stderr=subprocess.STDOUT)
    assert len(result.lines) == 4
    assert any(re.fullmatch(line, each) for each in result.lines), result.lines


@pytest.mark.parametrize(
    ("words", "shown", "written"),
    [
        ("-outfile-pattern o.%r", "/err0 err1 err2", {"o.0": "out0", "o.1": "out1", "o.2": "out2"}),
        ("-outfile o/%h -errfile e", "/", {"o/a": "out0 out1", "o/b": "out2", "e": "err0 err1 err2"}),
        ("-outfile all -errfile all", "/", {"all": "err0 err1 err2 out0 out1 out2"}),
        ("--merge-stderr-to-stdout", "err0 err1 err2 out0 out1 out2/", {}),
        ("-n 1 --output-filename 9%r", "out0/err0", {"9%r/1/rank.0/stdout": "out0", "9%r/1/rank.0/stderr": "err0"}),
        ("-n 1 --output file=f:nocopy,merge", "/", {"f.1.0.out": "err0 out0"}),
        ("-n 1 -prepend-pattern %r: -errfile %r", "0:out0/", {"0": "0:err0"}),
    ],
)
def test_output_files(words: str, shown: str, written: dict[str, str]) -> None:
    for _ in range(2):
        result = run(*FORK, "--host", "a:2,b", *words.split(), *BOTH)
        assert (result.status, f"{' '.join(result.lines)}/{' '.join(sorted(result.errors.split()))}") == (0, shown)
        assert files() == {name: text.split() for name, text in written.items()}


def test_files_get_every_byte_and_whole_lines() -> None:
    data = random.Random(1).randbytes(1_000_000)
    Path("in").write_bytes(data)
    assert run(*CHAIN, "-outfile-pattern", "out.%r", "cat", "in") == (0, "", "")
    assert [Path(f"out.{rank}").read_bytes() == data for rank in range(3)] == [True] * 3
    assert run(MPIEXEC, "-n", 3, "-outfile-pattern", "host.%p", "seq", 100_000, 130_000).status == 0
    assert sorted(map(int, Path("host.0").read_text().splitlines())) == sorted([*range(100_000, 130_001)] * 3)


def test_a_full_disk_fails_the_job() -> None:
    Path("out.0").symlink_to("/dev/full")
    result = run(MPIEXEC, "-n", 1, "-outfile-pattern", "out.%r", "echo")
    assert result.status == 1
    assert "No space left" in result.errors


@pytest.mark.parametrize(
    ("ranks", "readers"), [("none", []), ("0", [0]), ("2", [2]), ("0,2", [0, 2]), ("all", [0, 1, 2])]
)
@pytest.mark.parametrize("launcher", [(MPIEXEC, "-n", 3), CHAIN])
def test_who_reads_standard_input(launcher: tuple[Word, ...], ranks: str, readers: list[int]) -> None:
    text = "".join(f"{number}\n" for number in range(100_000))
    with start(*launcher, "--stdin", ranks, "sh", "-c", "cat >in.$PMI_RANK", stdin=subprocess.PIPE) as job:
        assert job.finish(text) == (0, "", "")
    assert [Path(f"in.{rank}").read_text() == text * (rank in readers) for rank in range(3)] == [True] * 3


def test_a_rank_that_reads_late_or_never_holds_nobody_up() -> None:
    os.mkfifo("turn")
    late = "case $PMI_RANK in 0) read _ <turn; wc -c;; 1) ;; 2) wc -c; echo >turn;; esac"
    with start(*CHAIN, "-s", "all", "sh", "-c", late, stdin=subprocess.PIPE) as job:
        assert job.finish("x" * 3_000_000) == (0, "3000000\n" * 2, "")
    with start(*CHAIN, "-s", "all", "true", stdin=subprocess.PIPE) as job:
        assert job.process.wait() == 0
