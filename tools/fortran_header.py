#!/usr/bin/env python3
"""Writes mpif.h, and the two forms of it with interfaces that mpifort takes under flags that change kinds.

Statements lie in columns 7 to 72 and are never continued, which suits both fixed and free form."""

import argparse
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from string import ascii_lowercase

from fortran_modules import NUMBERS, STATUSES, commons, parameters, predefined_callbacks
from fortran_table import Argument, Kind, Procedure, read_procedures
from generate import write

# Each sign is 1 under gfortran's own kinds, and else -1. No program is likely to have a variable named like these
# functions. 0**n is 1 only for n = 0, and unlike a division it draws no warning.
SIGNS = {
    "2*0**(bit_size(0)-32)-1": ("MPI_INTEGER_SIGN_", "INTEGER", "2INTEGER", "LOGICAL"),
    "2*0**(maxexponent(0.0)-128)-1": ("MPI_REAL_SIGN_", "REAL", "2REAL", "COMPLEX"),
    "2*0**(maxexponent(0.0_4)-128)-1": ("MPI_REAL4_SIGN_", "REAL4", "COMPLEX8"),
}
# Under -finteger-4-integer-8 no variable has the kind of IERROR, and under -freal-8-real-N none that of MPI_Wtime.
NEEDS = {"MPI_NEEDS_4_BYTE_INTEGERS": "bit_size(0_4)-32", "MPI_NEEDS_8_BYTE_REALS": "maxexponent(0.0_8)-1024"}


def refusals() -> Iterator[str]:
    """Where a need is not met, the second line divides by zero, and the error on the third names it."""
    for number, (name, excess) in enumerate(NEEDS.items()):
        yield f"integer, parameter :: MPI_MET_{number}_ = 0**({excess})**2"
        yield f"integer, parameter :: {name} = 1/MPI_MET_{number}_"
        yield f"integer, parameter :: MPI_SHOWN_{number}_ = {name}"


def signed_handles(abi: str) -> Iterator[str]:
    """Nothing tells whether a buffer has the default kind, so these become negative, and are refused."""
    signs = {f"MPI_{name}": sign for sign, *names in SIGNS.values() for name in names}
    for formula, (sign, *_) in SIGNS.items():
        yield from (f"integer {sign}", f"parameter ({sign} = {formula})")
    for line in parameters(abi, handles=True):
        name, _, value = line.split()[3:]
        yield from (f"integer {name}", f"parameter ({name} = {value}*{signs[name]})") if name in signs else [line]


def dummy(each: Argument, name: str, procedure: Procedure, checks_integers: bool) -> Iterator[str]:
    """An INTEGER that is only read may be wide, as its low half comes first."""
    is_narrow = each.base not in ("MPI_Aint", "MPI_Count", "MPI_Offset", "double", "void") or procedure.narrow
    is_array = each.is_array or each.kind == Kind.STATUS
    if each.kind == Kind.BUFFER:
        yield f"type(*){', target' * procedure.takes_c_descriptors} :: {name}(..)"
    elif each.kind == Kind.CALLBACK:
        yield f"external {name}"
    elif each.kind == Kind.TEXT:
        yield f"character(*) {name}{'(*)' * is_array}"
    elif checks_integers and is_narrow and (is_array or each.intent != "in"):
        yield f"{'logical(4)' if each.kind == Kind.LOGICAL else 'integer(c_int)'} {name}{'(*)' * is_array}"
    else:
        yield from (f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}", f"type(*), target :: {name}(*)")


def interfaces(procedures: list[Procedure], checks_integers: bool) -> Iterator[str]:
    """All names are short, so that the statements fit their lines."""
    short_names = (f"g{number:03}_" for number in count())
    shapes: dict[tuple[str, ...], str] = {}
    declarations: list[str] = []
    for procedure in procedures:
        has_buffers = bool(procedure.having(Kind.BUFFER))
        if procedure.large or not procedure.has_ierror or not (checks_integers or has_buffers):
            continue
        arguments = [*procedure.arguments, Argument("ierror", "ierror", Kind.NUMBER, "int", "out", is_array=False)]
        named = dict(zip(ascii_lowercase, arguments, strict=False))
        shape = (
            f"({','.join(named)})",
            *["use, intrinsic :: iso_c_binding, only: c_int"] * checks_integers,
            *(line for name, each in named.items() for line in dummy(each, name, procedure, checks_integers)),
        )
        if has_buffers:
            # Given an abstract interface, gfortran 12 passes descriptors only in a file's first call.
            declarations += (f"interface MPI_{procedure.name}", f"subroutine MPI_{procedure.short_name}_fts{shape[0]}")
            declarations += (*shape[1:], "end subroutine", "end interface")
        else:
            interface = shapes.get(shape) or shapes.setdefault(shape, next(short_names))
            declarations.append(f"procedure({interface}) MPI_{procedure.name}")
    yield "abstract interface"
    for (dummies, *lines), name in shapes.items():
        yield from (f"subroutine {name}{dummies}", *lines, "end subroutine")
    yield "end interface"
    yield from declarations


def header(abi: str, procedures: list[Procedure], handles: Iterator[str], more: list[str]) -> str:
    sentinels = (line.replace("integer", "integer(4)") for line in (*commons(abi, {}), *commons(abi, STATUSES)))
    lines = ["! The constants of MPI 5.0, as Godwit offers them.", *refusals()]
    lines += [*parameters(abi, handles=False), *handles, *sentinels, *predefined_callbacks(is_f08=False)]
    lines += (
        f"logical, parameter :: MPI_{name} = .false." for name in ("SUBARRAYS_SUPPORTED", "ASYNC_PROTECTS_NONBLOCKING")
    )
    for each in (each for each in procedures if each.value):
        lines += (f"{NUMBERS[each.value]}, external :: {prefix}_{each.name}" for prefix in ("MPI", "PMPI"))
    return "".join(f"{' ' * 6 * (line[0] != '!')}{line}\n" for line in lines + more)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("abi", help="a folder of src/abi")
    parser.add_argument("include", type=Path, help="the folder for mpif.h")
    options = parser.parse_args()
    abi, include = options.abi, options.include

    procedures = read_procedures()
    write(include / "mpif.h", header(abi, procedures, signed_handles(abi), []))
    for folder, checks_integers in (("wide-reals", False), ("wide-integers", True)):
        more = [*interfaces(procedures, checks_integers)]
        write(include / "godwit" / folder / "mpif.h", header(abi, procedures, parameters(abi, handles=True), more))


if __name__ == "__main__":
    main()
