"""What UD opens: one device, one GID, and no TCP port."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

PREFIX = Path(os.environ.get("TEST_PREFIX", Path(__file__).resolve().parents[2] / "build"))
PROGRAM = PREFIX / "tests/verbs_datagrams"
PAIR = PREFIX / "bin/mpiexec", "--timeout", "300", "-n", "2"

# Each interface's device, and its addresses. The extra one gives the second's IPv4 GID another index than the first's.
INTERFACES = {
    "godwit0": ("rxe_godwit0", ["198.18.0.1"]),
    "godwit1": ("rxe_godwit1", ["2001:db8::1", "198.18.1.1"]),
}


def lines_of(*command: str | Path, **settings: str) -> set[str]:
    env = {name: value for name, value in os.environ.items() if not name.startswith(("FI_", "PMI_", "OMPI_"))}
    env |= {"GODWIT_TRANSPORT": "ofi", "GODWIT_RDMA": "ud"} | settings
    return set(subprocess.check_output(command, env=env, text=True, timeout=300).splitlines())


# libfabric leaves its name server off by itself where it sees PMI_RANK, which a process with no launcher lacks.
@pytest.mark.parametrize("launcher", [PAIR, ()], ids=["mpiexec", "singleton"])
def test_no_port_is_open(launcher: tuple[str | Path, ...]) -> None:
    lines = lines_of(*launcher, PROGRAM)
    assert lines
    assert not [line for line in lines if line.startswith("listens")]


def succeeds(command: str) -> bool:
    return subprocess.run(["env", *command.split()], check=False).returncode == 0


@pytest.fixture(scope="module")
def two_devices() -> Iterator[None]:
    if not all(device.name.startswith("rxe") for device in Path("/sys/class/infiniband").glob("*")):
        pytest.skip("it adds no devices beside real ones")
    with ExitStack() as stack:
        for interface, (device, addresses) in INTERFACES.items():
            if not succeeds(f"ip link add {interface} up type dummy"):
                pytest.skip("it cannot make a dummy interface")
            stack.callback(succeeds, f"ip link delete {interface}")
            if not succeeds(f"rdma link add {device} type rxe netdev {interface}"):
                pytest.skip("it cannot make a Soft-RoCE device")
            stack.callback(succeeds, f"rdma link delete {device}")
            for address in addresses:
                assert succeeds(f"ip address add {address} dev {interface}")
        yield


@pytest.mark.usefixtures("two_devices")
@pytest.mark.parametrize("interface", INTERFACES)
def test_the_interface_chooses_the_device_and_the_gid(interface: str) -> None:
    device, addresses = INTERFACES[interface]
    assert lines_of(*PAIR, PROGRAM, GODWIT_INTERFACES=interface) == {f"{device} ::ffff:{addresses[-1]}"}
