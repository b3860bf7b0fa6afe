"""Checks that each folder of src/ includes only itself and the layers before it, and no mpi.h before abi/.

The subfolders of p2p/ are layers too, and only the one for fabric matching may know which transport it uses.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

P2P = ["p2p/core", "p2p/wire", "p2p/match", "p2p/protocol", "p2p/fabric", "p2p/progress", "p2p"]
LAYERS = ["base", "boot", "transport", "datatype", *P2P, "coll", "comm", "rma", "io", "abi", "api", "fortran", "cmd"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
PROSE = re.compile(r'/\*.*?\*/|(?<!include )"(?:[^"\\\n]|\\.)*"', re.DOTALL)
TRANSPORT = re.compile(
    r"transport/\w+/|\btransports\b|route(?:\.|->)(?!can\b|h\b)\w+"
    r"|(?<![a-z0-9])(?:shm|tcp|ofi|network|connection|mailbox|segment)(?![a-z0-9])"
)


def layer_of(path: Path) -> str | None:
    """`path` is relative to the root."""
    layer = "/".join(path.parent.parts[: 2 if path.parts[0] == "p2p" else 1])
    return layer if layer in LAYERS else None


def included_layer(root: Path, source: Path, header: str) -> str | None:
    """Finds the header as the compiler would: beside the source, or else from the root."""
    if Path(header).name == "mpi.h":
        return "abi"
    beside = source.parent / header
    return layer_of(Path(os.path.relpath(beside if beside.exists() else root / header, root)))


def faults(root: Path) -> Iterator[str]:
    for source in sorted([*root.rglob("*.[ch]"), *root.rglob("*.[ch].in")]):
        layer = layer_of(source.relative_to(root))
        if not layer:
            yield f"{source}: is in no layer. Move it, or add its folder to LAYERS in {Path(__file__).name}."
            continue
        text = source.read_text(encoding="utf-8")
        code = PROSE.sub(lambda prose: "\n" * prose[0].count("\n"), text) if layer in P2P else text
        for number, line in enumerate(code.splitlines(), 1):
            match = INCLUDE.match(line)
            other = match and included_layer(root, source, match[1])
            if match and other and LAYERS.index(other) > LAYERS.index(layer):
                yield f"{source}:{number}: {layer}/ may not include {match[1]}, which belongs to the later {other}/."
            if layer in P2P and layer != "p2p/fabric" and (word := TRANSPORT.search(line)):
                yield f"{source}:{number}: '{word[0]}' belongs to a transport. Ask the route's capabilities instead."


def main() -> int:
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
        sys.exit("usage: check_layers.py SOURCE_FOLDER")
    found = list(faults(Path(sys.argv[1])))
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
