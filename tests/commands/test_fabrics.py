"""Choosing a fabric, and failing to. Devices are simulated: a folder stands in for the kernel's list of them."""

import os
import subprocess
from pathlib import Path

import pytest
from jobs import ACTOR, MPIEXEC, PREFIX, Result, Word, run

INFO, BEYOND = PREFIX / "bin/godwit-info", PREFIX / "tests/commands/beyond"
TWO_NODES = MPIEXEC, "--launcher", "fork", "--host", "a:2,b:2"
RXM = {"GODWIT_TRANSPORT": "ofi", "GODWIT_OFI_PROVIDER": "tcp;ofi_rxm"}
PRELOAD = {"LD_PRELOAD": str(PREFIX / "tests/commands/libother_libfabric.so")}
PRELOAD |= {"ASAN_OPTIONS": "verify_asan_link_order=0"}
DISGUISE = PRELOAD | {"TEST_DISGUISE": "1"}
UNSHARE = ("unshare", "--mount", *(("--map-root-user",) if os.geteuid() else ()))


def with_devices(folder: Path, *states: str, only_for: str = "*") -> tuple[Word, ...]:
    """The words that run a command where one device has ports in those states. Ranks outside a pattern see none."""
    for number, state in enumerate(states, 1):
        port = folder / f"infiniband/mock0/ports/{number}"
        port.mkdir(parents=True)
        (port / "state").write_text(f"{state}\n")
        (port / "link_layer").write_text("InfiniBand\n")
    if subprocess.run([*UNSHARE, "mount", "--bind", folder, "/sys/class"], check=False).returncode:
        pytest.skip("no mount namespace")
    hide = "mount -t tmpfs none /sys/class"
    script = f'case $PMI_RANK in {only_for}) mount --bind "$0" /sys/class;; *) {hide};; esac; exec "$@"'
    return *UNSHARE, "sh", "-c", script, folder


def only_message(result: Result) -> str:
    assert result.status != 0
    messages = [part for part in " ".join(result.errors.split()).split("godwit: ") if "MPI_Init" in part]
    assert len(messages) == 1, result.errors
    return messages[0]


@pytest.mark.parametrize(
    ("states", "message"), [((), "has no RDMA device"), (("1: DOWN",), "mock0 port 1 is down")], ids=["none", "down"]
)
@pytest.mark.parametrize("setting", ["GODWIT_TRANSPORT=ofi", "GODWIT_RDMA=ud", "GODWIT_MATCHING=fabric"])
def test_a_named_fabric_never_falls_back(tmp_path: Path, states: tuple[str, ...], message: str, setting: str) -> None:
    assert message in only_message(run(*TWO_NODES, "-x", setting, *with_devices(tmp_path, *states), ACTOR))


def test_no_such_provider() -> None:
    assert 'no provider "pigeon"' in only_message(run(*TWO_NODES, ACTOR, env={"GODWIT_OFI_PROVIDER": "pigeon"}))


def test_no_libfabric(tmp_path: Path) -> None:
    (tmp_path / "libfabric.so.1").write_text("")
    result = run(*TWO_NODES, ACTOR, env=RXM | {"LD_LIBRARY_PATH": str(tmp_path)})
    assert "cannot load libfabric" in only_message(result)


def test_an_old_libfabric() -> None:
    assert "libfabric 1.4 is too old" in only_message(run(*TWO_NODES, ACTOR, env=RXM | PRELOAD | {"TEST_VERSION": "1"}))


def test_a_low_limit_on_locked_memory(tmp_path: Path) -> None:
    unprivileged = "setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-ipc_lock", "prlimit", "--memlock=65536"
    result = run(*TWO_NODES, *with_devices(tmp_path, "4: ACTIVE"), *unprivileged, ACTOR, env={"GODWIT_RDMA": "rc"})
    assert "the limit is 64 KiB" in only_message(result)


def test_fabric_matching_needs_a_fabric() -> None:
    result = run(*TWO_NODES, ACTOR, env={"GODWIT_MATCHING": "fabric", "GODWIT_TRANSPORT": "shm,tcp"})
    assert "Add ofi" in only_message(result)


def test_ranks_must_match_alike() -> None:
    result = run(MPIEXEC, ACTOR, ":", "-env", "GODWIT_MATCHING", "fabric", ACTOR, env=RXM)
    assert "GODWIT_MATCHING is fabric here, but library for rank 0" in only_message(result)


def test_with_no_device_libfabric_is_not_loaded(tmp_path: Path) -> None:
    result = run(*TWO_NODES, *with_devices(tmp_path), ACTOR, env={"LD_DEBUG": "files"})
    assert result.status == 0
    assert "libmpi_abi" in result.errors
    assert "libfabric" not in result.errors


@pytest.mark.parametrize(("limit", "sockets"), [(3, "tcp"), (2, "udp")])
def test_auto_chooses_by_the_size_of_the_job(tmp_path: Path, limit: int, sockets: str) -> None:
    """The other layer is hidden, so the job would fall back to TCP, with a note, if it chose that."""
    env = DISGUISE | {"GODWIT_RC_LIMIT": str(limit)}
    command = *TWO_NODES, *with_devices(tmp_path, "1: DOWN", "4: ACTIVE"), ACTOR
    chosen = run(*command, env=env | {"FI_PROVIDER": sockets})
    assert (chosen.status, chosen.errors) == (0, "")
    other = run(*command, env=env | {"FI_PROVIDER": f"^{sockets}"})
    assert (other.status, other.errors.count("the job uses TCP")) == (0, 1)


@pytest.mark.parametrize(("ranks", "notes"), [("[01]", 1), ("[23]", 0)])
def test_all_use_tcp_if_one_node_has_no_device(tmp_path: Path, ranks: str, notes: int) -> None:
    result = run(*TWO_NODES, *with_devices(tmp_path, "4: ACTIVE", only_for=ranks), ACTOR, env=DISGUISE)
    assert (result.status, result.errors.count("the job uses TCP")) == (0, notes)


@pytest.mark.parametrize(
    ("operations", "provider"), [("receives", "tcp;ofi_rxm"), ("receives", "udp;ofi_rxd"), ("sends", "tcp;ofi_rxm")]
)
def test_passing_a_providers_limit_is_an_error(operations: str, provider: str) -> None:
    env = {"GODWIT_MATCHING": "fabric", "GODWIT_OFI_PROVIDER": provider, "GODWIT_LINK_TIMEOUT": "3"}
    result = run(MPIEXEC, "-n", 2, BEYOND, operations, env=env)
    assert result.status == 1
    assert f"which is the limit of {provider}" in " ".join(result.errors.split())


@pytest.mark.parametrize("matching", ["library", "fabric"])
def test_memory_that_a_device_cannot_register(matching: str) -> None:
    env = RXM | PRELOAD | {"LD_PRELOAD": str(PREFIX / "tests/commands/libpinning.so"), "GODWIT_MATCHING": matching}
    result = run(MPIEXEC, "-n", 2, PREFIX / "tests/standard_p2p_unpinnable", env=env)
    assert (result.status, result.errors) == (0, "")


def device_add(folder: Path, name: str, state: str, gids: list[tuple[str, str]], interface: str = "") -> None:
    """Each GID is a version of RoCE and an interface. On InfiniBand, the adapter has the interface instead."""
    files = {"ports/1/state": state} | ({f"device/net/{interface}/dev_port": "0"} if interface else {})
    for index, (version, owner) in enumerate(gids):
        files[f"ports/1/gids/{index}"] = f"0000:0000:0000:0000:0000:ffff:7f00:000{index}"
        files[f"ports/1/gid_attrs/types/{index}"] = version
        files[f"ports/1/gid_attrs/ndevs/{index}"] = owner
    for path, text in files.items():
        (folder / "infiniband" / name / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "infiniband" / name / path).write_text(f"{text}\n")


@pytest.mark.parametrize(
    ("interfaces", "gids", "adapters", "choice"),
    [
        ("", [("RoCE v2", "lo")], "", "b 0"),
        ("lo", [("IB/RoCE v1", "lo"), ("RoCE v2", "absent"), ("RoCE v2", "lo")], "", "c 2"),
        ("lo", [], "lo", "c -1"),
        ("lo", [], "absent", "none -1"),
    ],
    ids=["unset", "roce", "infiniband", "none"],
)
def test_interfaces_choose_the_device_for_datagrams(
    tmp_path: Path, interfaces: str, gids: list[tuple[str, str]], adapters: str, choice: str
) -> None:
    device_add(tmp_path, "a", "1: DOWN", [("RoCE v2", "lo")])
    device_add(tmp_path, "b", "4: ACTIVE", [("RoCE v2", "absent")])
    device_add(tmp_path, "c", "4: ACTIVE", gids, adapters)
    env = {"GODWIT_INTERFACES": interfaces} if interfaces else {}
    assert run(*with_devices(tmp_path), PREFIX / "tests/commands/device_probe", env=env) == (0, f"{choice}\n", "")


def test_godwit_info_gives_the_choice_and_its_reason(tmp_path: Path) -> None:
    output = run(*with_devices(tmp_path, "4: ACTIVE", "1: DOWN"), INFO, env=DISGUISE).output
    for expected in ("mock0 port 1, InfiniBand, active", "mock0 port 2, InfiniBand, down", "udp;ofi_rxd on lo"):
        assert expected in output
    assert "libfabric: built against" in output
    assert "with library matching, since a rank has no more peers than the 128 connections" in output
    assert "In a job of more than 129 ranks: udp;ofi_rxd on lo" in output
    assert "Up to 128 busy peers of each rank move to tcp;ofi_rxm" in output


@pytest.mark.parametrize(
    ("words", "settings", "note"),
    [
        ("pml ob1 btl openib", "MATCHING=library RDMA=rc TRANSPORT=ofi", "(RC) with matching in the library"),
        ("btl openib,vader,self", "MATCHING=library RDMA=rc TRANSPORT=shm,ofi", "(RC) with matching in the library"),
        ("pml ob1 mtl ofi btl openib", "MATCHING=library RDMA=rc TRANSPORT=ofi", "(RC) with matching in the library"),
        ("pml cm mtl mxm", "MATCHING=fabric RDMA=ud", "(UD) with matching in the fabric"),
        ("pml cm mtl mxm btl openib", "MATCHING=fabric RDMA=ud TRANSPORT=ofi", "(UD) with matching in the fabric"),
        *((f"mtl {name}", "MATCHING=fabric", "RDMA with matching in the fabric") for name in ("ofi", "psm", "psm2")),
    ],
)
def test_open_mpis_parameters_select_a_fabric(words: str, settings: str, note: str, tmp_path: Path) -> None:
    pairs = words.split()
    options = [word for at in range(0, len(pairs), 2) for word in ("--mca", *pairs[at : at + 2])]
    result = run(*with_devices(tmp_path, "4: ACTIVE"), MPIEXEC, "-n", 1, *options, "env")
    assert [line.removeprefix("GODWIT_") for line in result.lines if line.startswith("GODWIT_")] == settings.split()
    assert result.errors.count("\n") == 1
    assert note in result.errors


@pytest.mark.parametrize(
    ("words", "runs"),
    [
        ("--mca btl self,openib,sm,tcp --launcher fork --host a,b", True),
        ("--mca btl openib,self,vader --launcher fork --host a,b", True),
        ("--mca mtl ofi", True),
        ("--mca btl openib,self", False),
        ("--mca pml cm --mca mtl ofi", False),
    ],
)
def test_a_fabric_with_no_device_yields_to_what_else_is_allowed(words: str, runs: bool, tmp_path: Path) -> None:
    result = run(*with_devices(tmp_path), MPIEXEC, "-n", 2, *words.split(), ACTOR)
    assert (result.status == 0) == runs
    assert ("are ignored" if runs else "MPI_Init: this host has no RDMA device") in result.errors
