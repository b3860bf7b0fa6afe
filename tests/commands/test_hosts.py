"""Naming hosts, and where the ranks go. Under the fork launcher no name is looked up."""

import os
from pathlib import Path

import pytest
from jobs import BOOT_PROBE, MPIEXEC, Result, Word, run

FORK = (MPIEXEC, "--launcher", "fork")
ALLOCATION = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "a,b", "SLURM_TASKS_PER_NODE": "2,1"}


def placed(*words: Word, env: dict[str, str] | None = None) -> str:
    """The names of the ranks' hosts, in rank order."""
    result = run(*FORK, "--report-bindings", *words, "true", env=env)
    assert result.status == 0, result.errors
    reports = [line.split() for line in result.errors.splitlines() if " CPUs " in line]
    return " ".join(report[-1] for report in sorted(reports, key=lambda report: int(report[2])))


def refusal(result: Result) -> str:
    assert (result.status, result.output, result.errors.count("\n")) == (2, "", 1)
    return result.errors


@pytest.mark.parametrize(
    ("words", "hosts"),
    [
        ("--host a,b", "a b"),
        ("-H a:2,b:1", "a a b"),
        ("--host a --host b:2 -hosts=A", "a a b b"),
        ("--host a:2,b:2,c:2 -n 3", "a a b"),
        ("--host a:2,b -n 7", "a a b a a b a"),
        ("--host a,b -ppn 2", "a a b b"),
        ("--host a:8,b:8 -N 1 -n 3", "a b a"),
        ("--host a:2,b:2 --map-by core", "a a b b"),
        ("--host a:2,b:2 --map-by Socket:OVERSUBSCRIBE", "a a b b"),
        ("--host a:3,b:1,c:2 --map-by node", "a b c a c a"),
        ("--host a,b --map-by ppr:3:node", "a a a b b b"),
        ("--host a:2,b -n 7 --map-by slot:oversubscribe", "a a a a b b b"),
        ("--host a:2,b -n 5 --map-by node --oversubscribe", "a b a b a"),
        ("--host a:2,b:2 --map-by node --rank-by slot", "a a b b"),
        ("--host a:3,b --rank-by node", "a b a a"),
        ("--host a,b,a,c --map-by seq", "a b a c"),
        ("--host [fd00::1]:2,fd00::2,192.0.2.1:2", "fd00::1 fd00::1 fd00::2 192.0.2.1 192.0.2.1"),
        ("--host a:2,b:2 -n 1 true : -n 2", "a a b"),
        ("-host b -n 2 true : -host a:2 true : -host b", "b b a a b"),
    ],
)
def test_placement(words: str, hosts: str) -> None:
    assert placed(*words.split()) == hosts


def test_ranks_for_each_object() -> None:
    machine = {"HWLOC_SYNTHETIC": "package:2 core:2 pu:1"}
    assert placed("--host", "a,b", "--map-by", "ppr:1:socket", env=machine) == "a a b b"
    report = run(MPIEXEC, "--map-by", "slot:PE=2", "--report-bindings", "true", env=machine).errors
    assert report == "godwit: rank 0 is bound to CPUs 0-1\ngodwit: rank 1 is bound to CPUs 2-3\n"


def test_only_open_mpis_mappings_count_the_cores_of_a_bare_name(tmp_path: Path) -> None:
    machine = {"HWLOC_SYNTHETIC": "core:3 pu:1"}
    (tmp_path / "hosts").write_text("a\nb\nb\nc slots=1\n")
    assert placed("-hostfile", tmp_path / "hosts", "--map-by", "core", env=machine) == "a a a b b c"
    assert placed("-hostfile", tmp_path / "hosts", env=machine) == "a b b c"
    assert placed("-f", tmp_path / "hosts", "-map-by", "core", env=machine) == "a b b c"


@pytest.mark.parametrize("fan_out", [1, 2, 8])
def test_ranks_meet_and_know_their_nodes(fan_out: int) -> None:
    result = run(*FORK, "--fan-out", fan_out, "--host", "a:3,b,c:2,d,e", "--map-by", "node", "-n", 9, BOOT_PROBE)
    places = ["0/4", "0/1", "0/2", "0/1", "0/1", "1/4", "1/2", "2/4", "3/4"]
    expected = [
        f"rank {rank}/9 program 0 local {place} nodes 5: 0 1 2 3 4 0 2 0 0" for rank, place in enumerate(places)
    ]
    assert (result.status, result.lines, result.errors) == (0, expected, "")


def test_forked_nodes_share_the_machine() -> None:
    show = ("sh", "-c", "echo $PMI_GODWIT_MACHINE_RANKS $MPI_LOCALRANKID/$MPI_LOCALNRANKS")
    assert run(*FORK, "--host", "a:2,b", *show).lines == ["3 0/1", "3 0/2", "3 1/2"]
    cpus = ("grep", "Cpus_allowed_list", "/proc/self/status")
    assert run(*FORK, "-l", "--host", "a,b", *cpus).lines == run(MPIEXEC, "-l", "-n", 2, *cpus).lines


def test_all_names_of_this_machine_are_one_node() -> None:
    names = f"localhost,127.0.0.1,127.0.1.1,::1,{os.uname().nodename.upper()}"
    result = run(MPIEXEC, "--launcher-exec", "false", "--host", names, "printenv", "MPI_LOCALNRANKS")
    assert result == (0, "5\n" * 5, "")


@pytest.mark.parametrize("option", ["-hostfile", "--machinefile", "-f"])
def test_hostfile_options(option: str, tmp_path: Path) -> None:
    (tmp_path / "hosts").write_text("a:2\nb\nc slots=2\n")
    assert placed(option, tmp_path / "hosts") == "a a b c c"
    assert placed(option, tmp_path / "hosts", "--host", "c,a:1") == "c c a"
    assert "not in the hostfile" in refusal(run(*FORK, option, tmp_path / "hosts", "--host", "d", "true"))


@pytest.mark.parametrize(
    "text",
    [
        b"a slots=2\nb slots=1\n",
        b"a:2\nb:1",
        b"a\nb\nA\n",
        b"# hosts \xe9\n\n  a slots=2 # first\n\t\nb#second\n",
        b"\xef\xbb\xbfa slots=2\r\n\r\nb\r\n",
        b"a : 2\rb\r",
        b"a\tSLOTS = 2\tMax_Slots =4\nb  cpu= 1 \n",
        b"a max-slots=2\nb count=1\n",
        b"a:2 ifhn=a-fast binding=user:0,1\nb\n",
    ],
)
def test_hostfiles_as_people_save_them(text: bytes, tmp_path: Path) -> None:
    (tmp_path / "hosts").write_bytes(text)
    assert placed("-f", tmp_path / "hosts") == "a a b"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"b slots=0", '"0" is no number of slots'),
        (b"b slots=2.5", '"2.5" is no number of slots'),
        (b"b:99999999999999999999", "is no number of slots"),
        (b"b slots=", "is no number of slots"),
        (b"b:2 slots=3", "both 2 and 3"),
        (b"b slots=3 max_slots=2", "more than max_slots"),
        (b"b slot=3", 'no key "slot"'),
        (b"b 4", "one host a line"),
        (b"-oProxyCommand", "is no host name"),
        (b"b user=-l", "is no user name"),
        (b"b;c", "is no host name"),
        (b"b" * 256, "at most 255 bytes"),
        (b"b " * 600, "longer than 1024 bytes"),
        ("b".encode("utf-16"), "ASCII or UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named(line: bytes, message: str, tmp_path: Path) -> None:
    (tmp_path / "hosts").write_bytes(b"a\r\n\r\n" + line + b"\r\n")
    errors = refusal(run(*FORK, "-f", "hosts", "true", cwd=tmp_path))
    assert errors.startswith("godwit: hosts, line 3: ")
    assert message in errors


def test_max_slots_is_never_passed(tmp_path: Path) -> None:
    (tmp_path / "hosts").write_text("a slots=1 max_slots=1\nb slots=1 max_slots=3\n")
    assert placed("-f", tmp_path / "hosts", "-n", 4) == "a b b b"
    assert "max_slots" in refusal(run(*FORK, "-f", tmp_path / "hosts", "-n", 5, "true"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--host -V", "is no host name"),
        ("--host a,$(b)", "is no host name"),
        ("--host ,", "names no host"),
        ("--host a:x", "is no number of slots"),
        ("-f /dev/null", "names no host"),
        ("-f /dev/zero", "16 MiB"),
        ("-f /", "Is a directory"),
        ("-f no-such-file", "No such file"),
        ("-ppn 0", "is no number of ranks"),
        ("--map-by chair", "cannot map by"),
        ("--map-by ppr:2", "cannot map by"),
        ("--map-by node:nowhere", "cannot map by"),
        ("--host a,b -n 3 --map-by :NOOVERSUBSCRIBE", "Ask for fewer"),
        ("--launcher telnet", "ssh|rsh|fork|slurm"),
        ("--launcher-exec=", "names no program"),
        ("--host a,b --mca btl ^tcp", "no way between the ranks on a and on b"),
        ("--host a,b --mca btl self,vader", "no way between the ranks on a and on b"),
        ("-n 2 --mca btl self", "no way between the ranks"),
    ],
)
def test_mistakes(words: str, message: str) -> None:
    assert message in refusal(run(*FORK, *words.split(), "true"))


@pytest.mark.parametrize(
    ("variables", "hosts"),
    [
        ({}, "a a b"),
        ({"SLURM_JOB_NODELIST": "n[08-10,3],m", "SLURM_TASKS_PER_NODE": "1(x4),2"}, "n08 n09 n10 n3 m m"),
        ({"SLURM_JOB_NODELIST": "r[1-2]n[1-2]x", "SLURM_JOB_CPUS_PER_NODE": "1(x4)"}, "r1n1x r1n2x r2n1x r2n2x"),
    ],
)
def test_an_allocation_names_the_hosts(variables: dict[str, str], hosts: str) -> None:
    assert placed(env=ALLOCATION | variables) == hosts
    assert placed("--host", "y,z", env=ALLOCATION | variables) == "y z"
    assert placed("-n", 2, "true", ":", env=ALLOCATION | variables).split() == hosts.split()[:3]


@pytest.mark.parametrize("names", ["a[1", "a[2-1]", "a[]", "a,", "a,b,c", "a[0-999999999]"])
def test_a_malformed_allocation(names: str) -> None:
    assert "SLURM_JOB_NODELIST" in refusal(run(*FORK, "true", env=ALLOCATION | {"SLURM_JOB_NODELIST": names}))


@pytest.mark.parametrize(
    ("words", "setting"),
    [
        ("--mca btl ^tcp", "GODWIT_TRANSPORT=shm"),
        ("--mca btl ^vader,openib", "GODWIT_TRANSPORT=tcp"),
        ("--mca pml ob1 --mca mtl ^ofi --mca btl tcp,self", "GODWIT_TRANSPORT=tcp"),
        ("--mca pml ^ucx -mca btl self,sm,tcp", "GODWIT_TRANSPORT=shm,tcp"),
        ("--mca btl_tcp_if_include eth0,10.0.0.0/8", "GODWIT_INTERFACES=eth0,10.0.0.0/8"),
        ("--mca btl_tcp_if_exclude lo,docker0", "GODWIT_INTERFACES=^lo,docker0"),
        ("--mca btl_tcp_port_range_v4 100 --mca btl_tcp_port_min_v4 50000", "GODWIT_PORTS=50000-50099"),
    ],
)
def test_mca_parameters_become_settings(words: str, setting: str) -> None:
    result = run(MPIEXEC, "-n", 1, *words.split(), "env")
    assert ([line for line in result.lines if line.startswith("GODWIT_")], result.errors) == ([setting], "")


def test_other_mca_parameters_draw_one_note() -> None:
    ignored = ["--mca mpi_use_pinned 1", "--mca btl uct,tcp", "--mca pml yalla", "--mca mtl portals4"]
    result = run(*FORK, "--host", "a,b,c", *" ".join(ignored).split(), "true")
    assert (result.status, result.errors.count("\n")) == (0, 1)
    assert ", ".join(ignored) in result.errors
