"""Speed and memory on fabrics. Run it in a network namespace, since other MPIs listen on every interface."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).with_suffix(".c")
PROVIDERS = {"rc": "tcp;ofi_rxm", "ud": "udp;ofi_rxd"}
MATCHINGS = ("library", "fabric")
WAYS = (
    {"GODWIT_RDMA": "rc"},
    {"GODWIT_RDMA": "rc", "FI_OFI_RXM_USE_SRX": "1"},
    {"GODWIT_RDMA": "ud"},
    {"GODWIT_RDMA": "auto", "GODWIT_RC_LIMIT": "2"},
)


def output(*words: object, **env: str) -> str:
    return subprocess.check_output([str(word) for word in words], env=os.environ | env, text=True, timeout=900)


def bare_latency(mpich: Path, provider: str) -> float:
    tool = ["env", f"LD_PRELOAD={mpich}/lib/libfabric.so.1", "fi_pingpong"]
    tool += ["-p", provider, "-e", "rdm", "-m", "tagged", "-S", "8", "-I", "20000"]
    with subprocess.Popen(["taskset", "-c", "0", *tool], stdout=subprocess.DEVNULL):
        time.sleep(0.3)
        return float(output("taskset", "-c", 1, *tool, "127.0.0.1").split()[-2])


def speed(prefix: Path, mpich: Path, folder: Path, rounds: int) -> None:
    """All use the libfabric that came with MPICH."""
    provider = PROVIDERS["rc"]
    ours = {"GODWIT_TRANSPORT": "ofi", "GODWIT_OFI_PROVIDER": provider, "LD_PRELOAD": f"{mpich}/lib/libfabric.so.1"}
    theirs = {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": provider}
    theirs["LD_LIBRARY_PATH"] = f"{mpich}/lib"
    output(mpich / "bin/mpicc", "-cc=cc", "-O2", SOURCE, "-o", folder / "mpich")
    contenders = {
        "Godwit, library matching": (prefix, "godwit", ours),
        "Godwit, library matching, coalescing off": (prefix, "godwit", ours | {"GODWIT_COALESCE": "off"}),
        "Godwit, fabric matching": (prefix, "godwit", ours | {"GODWIT_MATCHING": "fabric"}),
        "MPICH": (mpich, "mpich", theirs),
    }
    figures: dict[str, list[list[float]]] = defaultdict(list)
    for _ in range(rounds):
        figures["fi_pingpong"].append([bare_latency(mpich, provider)])
        for name, (home, program, env) in contenders.items():
            line = output(home / "bin/mpiexec", "--bind-to", "core", "-n", 2, folder / program, "speed", **env)
            figures[name].append([float(word) for word in line.split()])
    print(f"{provider}: medians of {rounds}, in microseconds and in millions of messages a second")
    for name, rows in figures.items():
        print(f"{name:42}", *(f"{statistics.median(column):8.2f}" for column in zip(*rows, strict=True)))


def memory(prefix: Path, folder: Path, sizes: list[int], device: bool) -> None:
    print("KiB of rank 0 at", *sizes, "ranks; KiB for each further peer; MiB projected to 100,000 ranks")
    for rdma, provider in PROVIDERS.items():
        for matching in MATCHINGS:
            env = {"GODWIT_TRANSPORT": "ofi", "GODWIT_RDMA": rdma, "GODWIT_MATCHING": matching}
            env |= {} if device else {"GODWIT_OFI_PROVIDER": provider}
            kib = [int(output(prefix / "bin/mpiexec", "-n", n, folder / "godwit", "memory", **env)) for n in sizes]
            slope, base = statistics.linear_regression(sizes, kib)
            print(
                rdma if device else provider,
                matching,
                *kib,
                f"{slope:.1f} {(base + slope * 1e5) / 1024:.0f}",
                flush=True,
            )


def pinned(prefix: Path, folder: Path, sizes: list[int]) -> None:
    print("MiB of a rank after all-to-alls, resident/pinned, at", *sizes, "ranks")
    for way in WAYS:
        print(f"{' '.join(map('='.join, way.items())):40}", end="")
        for n in sizes:
            job = prefix / "bin/mpiexec", "--timeout", 600, "-n", n, folder / "godwit", "pinned"
            resident, locked = (int(kib) / 1024 for kib in output(*job, GODWIT_TRANSPORT="ofi", **way).split())
            print(f"{resident:8.1f}/{locked:<6.1f}", end="", flush=True)
        print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", choices=["speed", "memory"])
    parser.add_argument("--prefix", type=Path, default=Path("build"))
    parser.add_argument("--mpich", type=Path, help="a conda environment with mpich, for speed")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--ranks", type=int, nargs="+", default=[8, 16, 32, 64])
    parser.add_argument("--device", action="store_true", help="measure memory on verbs, and not on sockets")
    parser.add_argument("--pinned", action="store_true", help="on verbs, set UD beside RC and its shared receive queue")
    options = parser.parse_args()
    if options.figures == "speed" and not options.mpich:
        parser.error("speed needs --mpich")
    with tempfile.TemporaryDirectory() as name:
        output(options.prefix / "bin/mpicc", "-O2", SOURCE, "-o", Path(name, "godwit"))
        if options.figures == "speed":
            speed(options.prefix, options.mpich, Path(name), options.rounds)
        elif options.pinned:
            pinned(options.prefix, Path(name), options.ranks)
        else:
            memory(options.prefix, Path(name), options.ranks, options.device)


if __name__ == "__main__":
    main()
