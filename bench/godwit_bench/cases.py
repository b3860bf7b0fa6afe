"""The cases, and the settings under which Godwit runs each. Another MPI runs each case once, as it is."""

from dataclasses import dataclass, field

SOFTWARE_PROVIDERS = ("tcp", "udp", "sockets", "net")
SOFTWARE_DEVICES = ("rxe", "siw")
SERVICES = {"ofi_rxm": "rc", "ofi_rxd": "ud"}


@dataclass
class Variant:
    name: str = ""
    settings: dict[str, str] = field(default_factory=dict)


def each_value(setting: str, wording: str, *values: str) -> tuple[Variant, ...]:
    return tuple(Variant(wording.format(value), {setting: value}) for value in values)


@dataclass
class Case:
    name: str
    title: str
    x_name: str
    plotted: tuple[str, ...]
    variants: tuple[Variant, ...] = (Variant(),)
    on_pair: bool = False
    unvaried: str | None = None  # a series that the variants do not touch


COALESCING = each_value("GODWIT_COALESCE", "coalescing {}", "on", "off")
CACHING = each_value("GODWIT_HEADER_CACHE", "header cache {}", "on", "off")
PROGRESS = each_value("GODWIT_PROGRESS", "{}", "manual", "independent", "offload")
PLANNING = each_value("GODWIT_NEIGHBOR", "{}", "direct", "planned")

CASES = [
    Case("latency", "One-way latency with one tag", "Size", ("Latency (us)",), on_pair=True),
    Case("tags", "Latency of 8 bytes as tags take turns", "Tags", ("Latency (us)", "Header bytes"), CACHING, True),
    Case("rate", "Bandwidth and message rate, window of 64", "Size", ("MB/s", "Messages/s", "Packets/s"), COALESCING),
    Case("updates", "Random updates to a distributed table", "In flight", ("Updates/s",), COALESCING),
    Case("overlap", "Share of a transfer that work hides", "Size", ("Overlap (%)",), PROGRESS, True),
    Case("progress", "Wait for a peer that stays out of MPI for 5 ms", "Size", ("Wait (us)",), PROGRESS, True),
    Case("peers", "Cost of more peers: RC, UD and matching", "Peers", ("Each message (us)", "Resident (MiB)")),
    Case("collectives", "Collectives", "Size", ("Latency (us)",)),
    Case("halo", "Halo exchange with 26 neighbors", "Size", ("Exchange (us)",), PLANNING, unvaried="by hand"),
    Case("exchange", "Exchange of fresh data around a ring", "Size", ("Exchange (us)",)),
    Case("memory", "Memory of each rank, with its page tables", "Ranks", ("After traffic (MiB)",)),
    Case("fabric", "Messages, puts and gets, and their use of RDMA", "Size", ("Time (us)",), on_pair=True),
]


def transports(nodes: int, chosen: str) -> list[Variant]:
    """One node alone would never show what a network gains from coalescing, so it runs over TCP too."""
    if chosen or nodes > 1:
        return [Variant(chosen)]
    return [Variant("shm", {"GODWIT_TRANSPORT": "shm"}), Variant("loopback tcp", {"GODWIT_TRANSPORT": "tcp"})]


def fabrics(providers: list[str], devices: list[str]) -> list[Variant]:
    """RC and UD, each with both kinds of matching: on the named providers, or else on an RDMA device."""
    found = []
    for provider in providers:
        service = SERVICES.get(provider.rpartition(";")[2], "auto")
        marks = ["emulated"] * (provider.partition(";")[0] in SOFTWARE_PROVIDERS)
        words = [*marks, *[service.upper()] * (service != "auto"), provider]
        found.append(Variant(" ".join(words), {"GODWIT_OFI_PROVIDER": provider, "GODWIT_RDMA": service}))
    if devices and not providers:
        mark = "emulated " * all(device.startswith(SOFTWARE_DEVICES) for device in devices)
        found = [Variant(mark + service.upper(), {"GODWIT_RDMA": service}) for service in SERVICES.values()]
    return [
        Variant(f"{fabric.name}, {matching.name}", fabric.settings | matching.settings)
        for fabric in found
        for matching in each_value("GODWIT_MATCHING", "{} matching", "library", "fabric")
    ]
