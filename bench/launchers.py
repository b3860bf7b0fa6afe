"""How Godwit and the other MPIs start an application on 2 ranks, one a core, over shared memory or TCP."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from programs import DEBIAN_LIBRARIES, Words

TIMEOUT = "120"
# PETSc links to these extensions of MPICH, for GPU streams. Intel MPI lacks them, and no run here calls them.
MPICH_ONLY = ("MPIX_Irecv_enqueue", "MPIX_Isend_enqueue", "MPIX_Waitall_enqueue")


class Launcher(NamedTuple):
    command: Words
    settings: dict[str, str]
    banner: str = ""  # what the output holds if the right library was loaded


def godwit(prefix: Path, transport: str, settings: dict[str, str], ranks: int = 2) -> Launcher:
    command: Words = [prefix / "bin/mpiexec", "--timeout", TIMEOUT, "--bind-to", "core", "-n", str(ranks)]
    return Launcher(command, settings | {"GODWIT_TRANSPORT": transport})


def mpich(mpiexec: Path, transport: str) -> Launcher:
    over_tcp = {"MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}
    command: Words = ["timeout", TIMEOUT, mpiexec, "-bind-to", "core", "-n", "2"]
    return Launcher(command, over_tcp if transport == "tcp" else {})


def open_mpi(mpiexec: Path, transport: str) -> Launcher:
    options = "--allow-run-as-root --bind-to core -n 2"
    if transport == "tcp":
        options += " --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo"
    return Launcher([mpiexec, "--timeout", TIMEOUT, *options.split()], {})


def debians_open_mpi(cache: Path, transport: str) -> Launcher:
    """It is only unpacked, so it must be told where its parts are."""
    places = {
        "OPAL_PREFIX": str(cache / "debian/usr"),
        "OPAL_PKGLIBDIR": str(cache / DEBIAN_LIBRARIES / "openmpi/lib/openmpi3"),
        "OPAL_SYSCONFDIR": str(cache / "debian/etc/openmpi"),
    }
    return open_mpi(cache / "debian/usr/bin/orterun", transport)._replace(settings=places)


def intel_mpi(cache: Path, transport: str, scratch: Path) -> Launcher:
    """For a program that was built for MPICH. Intel MPI binds its ranks by default."""
    prefix, aliases = cache / "impi_rt", scratch / "intel"
    # Preloading overrides the RPATH of conda-forge's programs. Debian's ask for the libraries by other names.
    libraries = {"libmpich.so.12": prefix / "lib/libmpi.so.12", "libmpichfort.so.12": prefix / "lib/libmpifort.so.12"}
    aliases.mkdir()
    for alias, library in libraries.items():
        (aliases / alias).symlink_to(library)
    traps = "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in MPICH_ONLY)
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", aliases / "traps.so"], input=traps.encode(), check=True)
    preload = ":".join(map(str, [*libraries.values(), aliases / "traps.so"]))
    enter = f'LD_PRELOAD="{preload}" LD_LIBRARY_PATH="{aliases}:$LD_LIBRARY_PATH:{prefix}/lib" exec "$@"'
    settings = {
        "I_MPI_ROOT": str(prefix),
        "I_MPI_DEBUG": "1",
        "I_MPI_FABRICS": "ofi" if transport == "tcp" else "shm",
        "FI_PROVIDER": "tcp",
        "FI_PROVIDER_PATH": str(prefix / "lib"),
    }
    options = ["-launcher", "fork", "-hosts", "127.0.0.1", "-n", "2"]
    command: Words = ["timeout", TIMEOUT, prefix / "bin/mpiexec.hydra", *options, "sh", "-c", enter, "sh"]
    return Launcher(command, settings, "Intel(R) MPI Library")
