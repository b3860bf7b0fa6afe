"""Checks that each folder of src/ includes only itself and the layers before it, and no mpi.h before abi/."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["base", "boot", "transport", "datatype", "p2p", "coll", "comm", "rma", "io", "abi", "api", "fortran", "cmd"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def included_layer(root: Path, source: Path, header: str) -> str | None:
    """Finds the header as the compiler would: beside the source, or else from the root."""
    if Path(header).name == "mpi.h":
        return "abi"
    beside = source.parent / header
    folder = Path(os.path.relpath(beside if beside.exists() else root / header, root)).parts[0]
    return folder if folder in LAYERS else None


def faults(root: Path) -> Iterator[str]:
    for source in sorted([*root.rglob("*.[ch]"), *root.rglob("*.[ch].in")]):
        layer = source.relative_to(root).parts[0]
        if layer not in LAYERS:
            yield f"{source}: is in no layer. Move it, or add its folder to LAYERS in {Path(__file__).name}."
            continue
        for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
            match = INCLUDE.match(line)
            other = match and included_layer(root, source, match[1])
            if match and other and LAYERS.index(other) > LAYERS.index(layer):
                yield f"{source}:{number}: {layer}/ may not include {match[1]}, which belongs to the later {other}/."


def main() -> int:
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
        sys.exit("usage: check_layers.py SOURCE_FOLDER")
    found = list(faults(Path(sys.argv[1])))
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
