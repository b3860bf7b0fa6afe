"""A cluster on one machine. It needs root.

    with Cluster(4, ssh=True) as cluster:
        cluster[0].run("mpiexec", "--host", cluster.names, "hostname")

A host is a set of namespaces: network, host name, mounts and process ids. The bridges that join the hosts live in one
more such set, so nothing touches the machine's own network and there is no route out. Names resolve from a private
/etc/hosts alone. The file system is shared, except for /run and /dev/shm.

The first process of a host only waits for its standard input to close, and the kernel kills all the others when it
ends. So nothing outlives the test, however that ends.
"""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import pytest

Word = str | int | Path
HANG = 120  # seconds after which a test counts as hung
DEAD_BRIDGE_ADDRESS = "172.17.0.1"
UNTIL_RUNNING = "until ip link show dev {} | grep -q 'state UP'; do sleep 0.01; done"
PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="making network namespaces needs root")


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + HANG
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Host:
    def __init__(self, name: str, addresses: list[str], mounts: Mapping[Path, Path]) -> None:
        self.name = name
        self.addresses = addresses  # of eth0, eth1 and so on; the host's name stands for the first
        self.started: list[subprocess.Popen[str]] = []
        setup = [
            f"hostname {name}",
            *(shlex.join(["mount", "--bind", str(source), str(target)]) for target, source in mounts.items()),
            "mount -t tmpfs -o mode=755 none /run",
            "mount -t tmpfs none /dev/shm",
            "ip link set lo up",
            "echo ready",
            "exec env --ignore-signal=CHLD cat",  # which makes the kernel reap orphans
        ]
        namespaces = ["--net", "--uts", "--ipc", "--mount", "--pid", "--mount-proc"]
        self.holder = subprocess.Popen(
            ["unshare", *namespaces, "--kill-child", "sh", "-ec", "\n".join(setup)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": PATH},
            start_new_session=True,
        )
        assert self.holder.stdout and self.holder.stdout.readline() == b"ready\n"
        self.namespaces = Path(f"/proc/{self.holder.pid}/ns")
        self.pid_namespace = os.readlink(self.namespaces / "pid_for_children")
        self.services: set[int] = set()
        self.adopt_services()

    def command(self, *words: Word, cwd: Path | None = None) -> list[str]:
        """The command that runs `words` on this host, as a child of nsenter."""
        enter = ["nsenter", f"--target={self.holder.pid}", "--net", "--uts", "--ipc", "--mount"]
        pids = f"--pid={self.namespaces}/pid_for_children"
        return [*enter, pids, "env", f"--chdir={cwd or Path.cwd()}", *map(str, words)]

    def start(
        self, *words: Word, env: Mapping[str, str] | None = None, cwd: Path | None = None, **options: Any
    ) -> subprocess.Popen[str]:
        """Starts a command with pipes for its output. `env` adds to an environment that is free of any outer job."""
        outer = ("GODWIT_", "SLURM_", "PMI", "SSH_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(outer)}
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process: subprocess.Popen[str] = subprocess.Popen(
            self.command(*words, cwd=cwd),
            env=inherited | {"PATH": PATH} | dict(env or {}),
            text=True,
            start_new_session=True,
            **(streams | options),
        )
        self.started.append(process)
        return process

    def run(self, *words: Word, input: str = "", **options: Any) -> subprocess.CompletedProcess[str]:
        process = self.start(*words, stdin=subprocess.PIPE, **options)
        output, errors = process.communicate(input, timeout=HANG)
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def shell(self, script: str) -> str:
        """Runs a script that must succeed, and returns its output."""
        result = self.run("sh", "-ec", script)
        assert result.returncode == 0, (script, result.stderr)
        return result.stdout

    def processes(self) -> dict[int, str]:
        """The names of what runs here, services aside, by the ids that this process can signal."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.readlink(folder / "ns/pid") == self.pid_namespace and int(folder.name) not in self.services:
                    name, _, rest = (folder / "stat").read_text().partition("(")[2].rpartition(") ")
                    if not rest.startswith("Z"):
                        found[int(folder.name)] = name
        return found

    def adopt_services(self) -> None:
        """Leaves all that runs here now out of `processes`."""
        self.services |= self.processes().keys()

    def signal(self, name: str, number: int) -> None:
        """Signals this host's processes of that name, of which there must be one."""
        pids = [pid for pid, found in self.processes().items() if found == name]
        assert pids, name
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def filter(self, rule: str) -> None:
        """Adds an nftables rule for incoming packets, such as "tcp dport != 22 drop"."""
        chain = "add table inet test; add chain inet test input { type filter hook input priority 0; }"
        self.shell(shlex.join(["nft", f"{chain}; add rule inet test input {rule}"]))

    def close(self) -> None:
        self.holder.kill()
        self.holder.communicate()
        for process in self.started:
            # The kernel has killed its child, which nsenter must be awake to reap.
            process.send_signal(signal.SIGCONT)
            with suppress(BrokenPipeError), process:
                pass


class Cluster:
    """Hosts node0, node1 and so on. Interface ethN of each is on network N, whose subnet is `subnets[N]`.

    `ssh` gives each host an sshd that plain `ssh` on any host logs in to, with throw-away keys.
    `dead_bridge` gives each the same address on a bridge that leads nowhere, listed first, as Docker leaves it.
    `ipv6` gives the networks IPv6 addresses in place of IPv4 ones.
    """

    def __init__(
        self, count: int, *, ssh: bool = False, dead_bridge: bool = False, ipv6: bool = False, networks: int = 1
    ) -> None:
        prefixes = [f"fd77:{network}::" if ipv6 else f"10.77.{network}." for network in range(networks)]
        self.subnets = [prefix + ("/64" if ipv6 else "0/24") for prefix in prefixes]
        addresses = {f"node{i}": [f"{prefix}{i + 1}" for prefix in prefixes] for i in range(count)}
        self.names = ",".join(addresses)
        self.hosts: list[Host] = []
        with ExitStack() as cleanup:
            self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="godwit-cluster-")))
            mounts = self._names_write(addresses) | (self._keys_write() if ssh else {})
            self.switch = Host("switch", [], mounts)
            cleanup.callback(self.switch.close)
            for network in range(networks):
                self.switch.shell(f"ip link add name bridge{network} up type bridge mcast_snooping 0")
            for name, own in addresses.items():
                host = Host(name, own, mounts)
                cleanup.callback(host.close)
                self.hosts.append(host)
                self._plug(host, dead_bridge)
                if ssh:
                    self._sshd_start(host)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def __getitem__(self, index: int) -> Host:
        return self.hosts[index]

    def cut(self, host: Host, network: int = 0) -> None:
        """Silently drops all that the host sends and gets on that network. Its interface stays up."""
        self.switch.shell(f"ip link set {host.name}-{network} nomaster")

    def mend(self, host: Host, network: int = 0) -> None:
        self.switch.shell(f"ip link set {host.name}-{network} master bridge{network}")

    def kill(self, host: Host) -> None:
        """As in a power failure, the host's processes die and no packet says so."""
        for network in range(len(self.subnets)):
            self.cut(host, network)
        host.close()
        self.hosts.remove(host)

    def leftovers(self) -> dict[str, list[str]]:
        """The names of the processes on each host that has any, services aside."""
        return {host.name: sorted(found.values()) for host in self.hosts if (found := host.processes())}

    def _write(self, name: str, *lines: str) -> Path:
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))
        return self.folder / name

    def _names_write(self, addresses: dict[str, list[str]]) -> dict[Path, Path]:
        hosts = (f"{own[0]} {name} {name}.cluster.test" for name, own in addresses.items())
        databases = (f"{name}: files" for name in ("passwd", "group", "shadow", "hosts", "services", "protocols"))
        files = {
            Path("/etc/hosts"): self._write("hosts", "127.0.0.1 localhost", "::1 localhost", *hosts),
            Path("/etc/nsswitch.conf"): self._write("nsswitch.conf", *databases),
            Path("/etc/resolv.conf"): self._write("resolv.conf"),
        }
        return {target: source for target, source in files.items() if target.exists()}

    def _keys_write(self) -> dict[Path, Path]:
        key, home = self.folder / "key", self.folder / "home"
        home.mkdir()
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        known = self._write("known_hosts", "* " + key.with_suffix(".pub").read_text())
        self._write(
            "sshd_config",
            f"HostKey {key}",
            f"AuthorizedKeysFile {key}.pub",
            f"SetEnv HOME={home}",
            "StrictModes no",
            "PasswordAuthentication no",
            "KbdInteractiveAuthentication no",
            "KexAlgorithms curve25519-sha256",
        )
        client = self._write("ssh_config", f"IdentityFile {key}", f"UserKnownHostsFile {known}", "BatchMode yes")
        own_settings = Path("~root/.ssh").expanduser()
        return {Path("/etc/ssh/ssh_config"): client} | ({own_settings: home} if own_settings.exists() else {})

    def _plug(self, host: Host, dead_bridge: bool) -> None:
        if dead_bridge:
            host.shell(f"ip link add docker0 up type bridge; ip address add {DEAD_BRIDGE_ADDRESS}/16 dev docker0")
        for network, address in enumerate(host.addresses):
            # ip runs outside the switch's process ids, where the host's id has a meaning.
            port = ["name", f"{host.name}-{network}", "up", "master", f"bridge{network}"]
            peer = ["name", f"eth{network}", "netns", str(host.holder.pid)]
            enter = ["nsenter", f"--target={self.switch.holder.pid}", "--net"]
            subprocess.run(
                [*enter, "ip", "link", "add", *port, "type", "veth", "peer", *peer], env={"PATH": PATH}, check=True
            )
            suffix = "/64 nodad" if ":" in address else "/24"
            host.shell(f"ip address add {address}{suffix} dev eth{network}; ip link set eth{network} up")
            # The kernel may take a second to notice a carrier.
            self.switch.shell(UNTIL_RUNNING.format(f"{host.name}-{network}"))
            host.shell(UNTIL_RUNNING.format(f"eth{network}"))

    def _sshd_start(self, host: Host) -> None:
        sshd = shutil.which("sshd", path=PATH)
        assert sshd, "sshd is missing: run make test-ssh"
        host.shell(
            f"mkdir /run/sshd; {sshd} -f {self.folder}/sshd_config -E {self.folder}/{host.name}.log\n"
            "until [ -s /run/sshd.pid ]; do sleep 0.01; done"
        )
        host.adopt_services()
