#!/usr/bin/env python3
"""Writes the C functions that take buffers by descriptor. src/fortran/descriptor.h says how they work."""

import argparse
import re
from pathlib import Path

from fortran_entries import Wrapper
from fortran_foreign import alias, mpich_names
from fortran_table import Argument, Kind, Procedure, c_label, read_procedures, symbol
from generate import write

# Where each buffer of a collective has more than one block, or does not count on every rank.
BLOCKS = {
    "(all)?gatherv?": {"recvbuf": "PEERS"},
    "scatterv?": {"sendbuf": "PEERS"},
    "alltoall.?": {"sendbuf": "PEERS", "recvbuf": "PEERS"},
    "neighbor_allgatherv?": {"recvbuf": "SOURCES"},
    "neighbor_alltoall.?": {"sendbuf": "DESTINATIONS", "recvbuf": "SOURCES"},
    "reduce_scatter.*": {"sendbuf": "OPERAND", "recvbuf": "SHARE"},
    "p(send|recv)_init": {"buf": "PARTITIONS"},
}
USED = {
    "bcast": {"buf": "IN_BCAST"},
    "gatherv?|reduce": {"sendbuf": "AT_LEAVES", "recvbuf": "AT_ROOT"},
    "scatterv?": {"sendbuf": "AT_ROOT", "recvbuf": "AT_LEAVES"},
    "exscan": {"recvbuf": "AFTER_FIRST"},
}


class Shape:
    """The `struct call_shape` of a procedure, found from the names of its arguments."""

    def __init__(self, procedure: Procedure) -> None:
        self.procedure = procedure
        self.arguments = procedure.arguments
        self.name = f"shape_{procedure.name}"
        self.arity = len(self.arguments) + 1 + len(procedure.having(Kind.TEXT))

    def find(self, *names: str) -> Argument | None:
        return next((each for name in names for each in self.arguments if each.name == name), None)

    def index(self, argument: Argument) -> int:
        return self.arguments.index(argument) + 1

    def places(self, **arguments: Argument | None) -> list[str]:
        return [
            f".{field} = {{{self.index(each)}, {int(each.base in ('MPI_Count', 'MPI_Aint'))}}}"
            for field, each in arguments.items()
            if each
        ]

    def ruled(self, table: dict[str, dict[str, str]], buffer: Argument) -> str | None:
        rows = (row for pattern, row in table.items() if re.fullmatch(pattern, self.procedure.subject))
        return next((row.get(buffer.name) for row in rows), None)

    def extent(self, buffer: Argument) -> dict[str, Argument | None]:
        """The arguments that say which part of the buffer is used."""
        side = re.sub("buf$|addr$", "", buffer.name)
        if size := self.find(f"{side}size", *["size"] * (buffer.name in ("base", "buffer"))):
            return {"count": size}
        return {
            "count": self.find(f"{side}count", "count"),
            "type": self.find(f"{side}type", f"{side}datatype", "datatype"),
            "counts": self.find(f"{side}counts", *["recvcounts"] * (self.procedure.subject == "reduce_scatter")),
            "displacements": self.find(f"{side[:1]}displs"),
            "types": self.find(f"{side}types"),
        }

    def passing(self, extent: dict[str, Argument | None]) -> str:
        if not any(extent.values()):
            return "ADDRESS"
        if self.procedure.is_collective or self.procedure.subject == "reduce_local":
            return "STAGED"
        if extent["count"] and extent.get("type"):
            return "LAID"
        return "STAGED" if "pack" in self.procedure.subject else "RUN"

    def role(self, buffer: Argument) -> str:
        extent = self.extent(buffer)
        peers = ["source"] if buffer.name == "recvbuf" else ["dest", "source"]
        partner = None if "replace" in self.procedure.subject else self.find("root", "target_rank", *peers)
        fields = [
            *self.places(buffer=buffer, partner=partner, **extent),
            f".passing = PASS_{self.passing(extent)}",
            f".blocks = BLOCKS_{self.ruled(BLOCKS, buffer) or 'ONE'}",
            f".used = USED_{self.ruled(USED, buffer) or ('WITH_PEER' if partner else 'ALWAYS')}",
            f".is_written = {int(buffer.intent != 'in')}",
        ]
        return f"{{{', '.join(fields)}}}"

    def definition(self) -> str:
        objects = {each.base: each for each in reversed(self.arguments) if each.intent == "in"}
        fields = [
            f'.name = "MPI_{self.procedure.name}", .arity = {self.arity}, .large = {int(self.procedure.large)}',
            f".ierror = {{{len(self.arguments) + 1}, 0}}",
            *self.places(comm=objects.get("MPI_Comm"), win=objects.get("MPI_Win"), file=objects.get("MPI_File")),
            *self.places(op=self.find("op"), partitions=self.find("partitions"), request=self.find("request")),
            f".roles = {{{', '.join(map(self.role, self.procedure.having(Kind.BUFFER)))}}}",
        ]
        return f"static const struct call_shape {self.name} = {{{', '.join(fields)}}};"

    def entry(self, name: str, function: str, route: str, short_way: list[str]) -> str:
        """Unless it takes the short way, it hands its arguments to a function of descriptor.c."""
        names = [each.name for each in self.arguments] + ["ierror"]
        names += [f"{each.name}_length" for each in self.procedure.having(Kind.TEXT)]
        parameters = Wrapper(self.procedure, is_f08=False).declared()
        long_way = f"{function}({route}, {', '.join(names)});"
        return "\n    ".join([f"EXPORTED void {name}({parameters})\n{{", *short_way, long_way]) + "\n}"

    def short_way(self, test: str) -> list[str]:
        """`test` is a template for whether a buffer's address is all that C needs."""
        if "attach" in self.procedure.subject:  # only the long way knows MPI_BUFFER_AUTOMATIC
            return []
        tests = []
        for buffer in self.procedure.having(Kind.BUFFER):
            datatype = self.extent(buffer).get("type")
            tests.append(test.format(buffer=buffer.name, datatype=f"*{datatype.name}" if datatype else 0))
        statements = Wrapper(self.procedure, is_f08=False, has_descriptors=True).statements("MPI")
        return [f"if (LIKELY({' && '.join(tests)})) {{", *statements, "return;", "}"]


class Source:
    """The functions for one ABI, and the table of their routes."""

    def __init__(self, abi: str) -> None:
        self.abi = abi
        self.declarations: list[str] = []
        self.routes: list[str] = []
        self.functions: list[str] = []

    def route(self, shape: Shape, specific: str, entry: str, is_foreign: bool) -> str:
        parameters = Wrapper(shape.procedure, is_f08=False).declared()
        self.declarations += (f"EXPORTED void {name}({parameters});" for name in (specific, entry))
        self.routes.append(f"{{&{shape.name}, (procedure *){specific}, (procedure *){entry}, {int(is_foreign)}}},")
        return f"&call_routes[{len(self.routes) - 1}]"

    def add_specific(self, shape: Shape, prefix: str, suffix: str, below: str) -> None:
        procedure = shape.procedure
        specific = symbol(prefix, procedure.name, suffix)
        is_mpichs = self.abi == "mpich" and suffix == "_f08ts"
        route = self.route(shape, specific, symbol(prefix, procedure.name, below), is_mpichs)
        short_way = shape.short_way("gfortran_descriptor_is_plain({buffer}, {datatype})") if prefix == "MPI" else []
        self.functions.append(shape.entry(specific, "call_from_gfortran_descriptors", route, short_way))
        if is_mpichs:
            self.functions += (alias(name, specific) for name in mpich_names(procedure, prefix) if name != specific)
        if (prefix, suffix) == ("MPI", "_fts") and procedure.short_name != procedure.name:
            self.functions.append(alias(symbol(prefix, procedure.short_name, suffix), specific))
        if procedure.takes_c_descriptors:
            short_way = shape.short_way("c_descriptor_is_plain({buffer}, {datatype})") if prefix == "MPI" else []
            label = c_label(prefix, procedure.name, suffix)
            self.functions.append(shape.entry(label, "call_from_c_descriptors", route, short_way))

    def add(self, shape: Shape) -> None:
        self.declarations.append(shape.definition())
        for prefix in ("MPI", "PMPI"):
            if shape.procedure.generic:
                self.add_specific(shape, prefix, "_f08ts", "_f08")
            if not shape.procedure.large:
                self.add_specific(shape, prefix, "_fts", "")

    def text(self) -> str:
        lines = ["/* Written by tools/fortran_descriptors.py. */", '#include "fortran/descriptor.h"']
        lines += [*self.declarations, "const struct call_route call_routes[] = {", *self.routes, "{0}};"]
        return "\n".join(lines + self.functions) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("abi", help="a folder of src/abi")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()

    source = Source(options.abi)
    for procedure in read_procedures():
        if procedure.having(Kind.BUFFER) and (procedure.generic or not procedure.large):
            source.add(Shape(procedure))
    write(options.output, source.text())


if __name__ == "__main__":
    main()
