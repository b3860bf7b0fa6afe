#!/usr/bin/env python3
"""Writes the source of the modules mpi and mpi_f08, for one ABI."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path
from string import Template

from fortran_table import HANDLES, RULES, Argument, Kind, Procedure, c_label, read_procedures
from generate import OBJECT, SOURCE, constant_rows, write

NUMBERS = {
    "int": "integer",
    "double": "real(8)",
    "MPI_Aint": "integer(MPI_ADDRESS_KIND)",
    "MPI_Count": "integer(MPI_COUNT_KIND)",
    "MPI_Offset": "integer(MPI_OFFSET_KIND)",
}
# The constants that are known by their address, in common blocks: see src/fortran/sentinels.h.
SENTINELS = {
    "BOTTOM": "integer :: @",
    "IN_PLACE": "integer :: @",
    "BUFFER_AUTOMATIC": "integer, target :: @",  # a detach gives its C_LOC
    "ERRCODES_IGNORE": "integer :: @(1)",
    "UNWEIGHTED": "integer :: @(1)",
    "WEIGHTS_EMPTY": "integer :: @(1)",
    "ARGV_NULL": "character :: @(1)",
    "ARGVS_NULL": "character :: @(1, 1)",
}
STATUSES = {"STATUS_IGNORE": "integer :: @(MPI_STATUS_SIZE)", "STATUSES_IGNORE": "integer :: @(MPI_STATUS_SIZE, 1)"}
F08_STATUSES = {"STATUS_IGNORE": "type(MPI_Status) :: @", "STATUSES_IGNORE": "type(MPI_Status) :: @(1)"}
MPICH_BLOCKS = {
    "mpipriv1": ["BOTTOM", "IN_PLACE", "STATUS_IGNORE"],
    "mpipriv2": ["STATUSES_IGNORE", "ERRCODES_IGNORE"],
    "mpiprivc": ["ARGVS_NULL", "ARGV_NULL"],
    "mpifcmb5": ["UNWEIGHTED"],
    "mpifcmb9": ["WEIGHTS_EMPTY"],
    "mpifcmba": ["BUFFER_AUTOMATIC"],
}
KEYS = (
    r"MPI_(TAG_UB|IO|HOST|WTIME_IS_GLOBAL|APPNUM|LASTUSEDCODE|UNIVERSE_SIZE)"
    r"|MPI_WIN_(BASE|DISP_UNIT|SIZE|CREATE_FLAVOR|MODEL)"
)
SIZED_TYPES = ["character(*)", "logical", *(f"integer({size})" for size in (1, 2, 4, 8))]
SIZED_TYPES += [f"{base}({size})" for base in ("real", "complex") for size in (4, 8)]
SIZED_TYPES += ["integer(16)", "real(10)", "complex(10)", "real(16)", "complex(16)"]


def value_in_fortran(abi: str, name: str, text: str) -> int:
    """Arrays start at 1, strings need no final zero, and MPICH's predefined keys are one higher."""
    value = int(parts[2] if (parts := OBJECT.fullmatch(text)) else text, 0)
    value += name in ("MPI_F_SOURCE", "MPI_F_TAG", "MPI_F_ERROR") or (abi == "mpich" and bool(re.fullmatch(KEYS, name)))
    value -= name.startswith("MPI_MAX_")
    return value - 2**32 * (value >= 2**31)


def read_constants(abi: str) -> list[tuple[str, str, int]]:
    """The type in C, name and value of each one that is a number or a handle."""
    found = [("int", f"MPI_{name}_KIND", 8) for name in ("ADDRESS", "COUNT", "OFFSET")]
    found += [("int", "MPI_INTEGER_KIND", 4), ("int", "MPI_VERSION", 5), ("int", "MPI_SUBVERSION", 0)]
    # Old programs compare combiners with these, which nothing makes any more.
    found += [
        ("int", f"MPI_COMBINER_{name}_INTEGER", -i) for i, name in enumerate(("HVECTOR", "HINDEXED", "STRUCT"), 1)
    ]
    for base, name, text in constant_rows(abi):
        if "*" not in base and not name.startswith("MPI_T_"):
            found.append((base, name.replace("MPI_F_", "MPI_"), value_in_fortran(abi, name, text)))
    synonyms = {"MPI_LONG_LONG": "MPI_LONG_LONG_INT", "MPI_C_FLOAT_COMPLEX": "MPI_C_COMPLEX"}
    return found + [(base, synonyms[name], value) for base, name, value in found if name in synonyms]


def parameters(abi: str, handles: bool, typed: bool = False) -> Iterator[str]:
    for base, name, value in read_constants(abi):
        if handles and base not in NUMBERS:
            yield (
                f"type({base}), parameter :: {name} = {base}({value})"
                if typed
                else f"integer, parameter :: {name} = {value}"
            )
        elif not handles and base in NUMBERS:
            yield f"{'integer' if base == 'int' else 'integer(8)'}, parameter :: {name} = {value}"


def commons(abi: str, statuses: dict[str, str]) -> Iterator[str]:
    """The blocks that hold these statuses, whose type depends on the binding. With none, all the other blocks."""
    blocks = {f"mpi_fortran_{name.lower()}": [name] for name in SENTINELS | STATUSES}
    for block, names in (MPICH_BLOCKS if abi == "mpich" else blocks).items():
        if any(name in STATUSES for name in names) == bool(statuses):
            yield from ((SENTINELS | statuses)[name].replace("@", f"MPI_{name}") for name in names)
            yield f"common /{block}/ {', '.join(f'MPI_{name}' for name in names)}"


def status_components(abi: str) -> Iterator[str]:
    before = next(value for _, name, value in read_constants(abi) if name == "MPI_SOURCE") - 1
    yield from [f"integer, private :: internal({before})"] * bool(before)
    yield "integer :: MPI_SOURCE, MPI_TAG, MPI_ERROR"
    yield from ["integer, private :: internal(MPI_STATUS_SIZE - 3)"] * (not before)


def predefined_callbacks(is_f08: bool) -> Iterator[str]:
    interfaces = {"CONVERSION_FN_NULL": "Datarep_conversion_function"}
    for owner in ("Comm_", "Type_", "Win_") + ("",) * (not is_f08):
        for name, role in (("NULL_COPY", "copy"), ("DUP", "copy"), ("NULL_DELETE", "delete")):
            interfaces[f"{owner.upper()}{name}_FN"] = f"{owner}{role}_attr_function"
    if is_f08:
        interfaces["CONVERSION_FN_NULL_C"] = "Datarep_conversion_function_c"
    for name, interface in interfaces.items():
        yield f"procedure(MPI_{interface}) :: MPI_{name}" if is_f08 else f"external MPI_{name}"


def dummy(each: Argument, procedure: Procedure, is_f08: bool, with_pointers: bool) -> Iterator[str]:
    """Outside mpi_f08 results have no intent, as old programs pass one variable for both an input and a result.

    TARGET tells the optimiser that MPI may keep the address, and use it in a later call.
    """
    name, shape = each.keyword, "(*)" * each.is_array
    intent = f", intent({each.intent})" * (is_f08 or each.intent == "in")
    declared = NUMBERS.get("int" if procedure.narrow else each.base, "integer")
    if each.kind == Kind.CALLBACK:
        yield f"procedure({each.base}) :: {name}" if is_f08 else f"external {name}"
        return
    if each.kind == Kind.BUFFER:
        declared, shape = "type(*)" + ", target" * procedure.takes_c_descriptors, "(..)"
        declared += ", asynchronous" * procedure.outlasts_call
        intent *= each.intent == "in" and name != "location"
    elif each.kind == Kind.DETACHED and not is_f08:
        yield f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}"
        declared, shape = "type(*), target", "(*)"
    elif each.kind in (Kind.POINTER, Kind.DETACHED) and with_pointers:
        declared = "type(c_ptr)"
    elif each.kind in (Kind.POINTER, Kind.WORD) and not procedure.narrow:
        declared = NUMBERS["MPI_Aint"] + ", target" * (procedure.name == "Grequest_start")
    elif each.kind == Kind.LOGICAL:
        declared = "logical"
    elif each.kind == Kind.TEXT:
        declared, shape = "character(*)", "(count, *)" if each.name == "argvs" else shape
    elif each.kind == Kind.HANDLE and is_f08:
        declared = f"type({each.base})"
    elif each.kind == Kind.STATUS:
        intent *= each.intent == "in"
        if each.name == "c_status" or (is_f08 and each.name != "f_status"):
            declared = "type(MPI_Status)"
        else:
            shape = f"(MPI_STATUS_SIZE{', *' * each.is_array})"
    elif each.name == "ranges":
        shape = "(3, *)"
    elif each.name == "errcodes" or each.name.endswith("weights"):
        intent *= each.intent == "in"
    yield f"{declared}{intent} :: {name}{shape}"


def interface_body(unit: str, name: str, names: list[str], declarations: list[str], label: str = "") -> Iterator[str]:
    imported = sorted(set(re.findall(r"\((MPI_\w+|c_ptr)", " ".join(declarations))))
    yield f"{unit} {name}(" + ", &\n".join(names) + ")" + f' bind(c, name="{label}")' * bool(label)
    yield from (f"import :: {each}" for each in imported)
    yield from declarations
    yield f"end {unit}"


def specific(procedure: Procedure, prefix: str, suffix: str, with_pointers: bool) -> Iterator[str]:
    name, is_f08 = f"{prefix}_{procedure.name}{suffix}", "f08" in suffix
    label = c_label(prefix, procedure.name, suffix) * procedure.takes_c_descriptors
    declarations = [line for each in procedure.arguments for line in dummy(each, procedure, is_f08, with_pointers)]
    names = [each.keyword for each in procedure.arguments]
    if procedure.has_ierror:
        names.append("ierror")
        declarations.append(f"integer{', optional, intent(out)' * is_f08} :: ierror")
    if procedure.value:
        declarations.append(f"{NUMBERS[procedure.value]} :: {name}")
    return interface_body("function" if procedure.value else "subroutine", name, names, declarations, label)


def interfaces(procedures: list[Procedure], is_f08: bool) -> Iterator[str]:
    """In the module mpi a name is generic only where it must be, since a generic is strict about ranks.

    There a procedure with buffers is the _fts one, and has its plain name by a label, or else by renaming.
    """
    for prefix, each in ((prefix, each) for prefix in ("MPI", "PMPI") for each in procedures):
        name, has_buffers = f"{prefix}_{each.name}", bool(each.having(Kind.BUFFER))
        if is_f08 and each.generic:
            yield f"interface {prefix}_{each.generic}"
            yield from specific(each, prefix, "_f08ts" if has_buffers else "_f08", with_pointers=True)
            yield "end interface"
        elif not is_f08 and each.takes_c_descriptors and not each.large:
            yield "interface"
            yield from (line.replace(f"{name}_fts(", f"{name}(") for line in specific(each, prefix, "_fts", False))
            yield "end interface"
        elif not is_f08 and not each.large and not has_buffers:
            yield f"interface {name * bool(each.having(Kind.POINTER))}"
            yield from specific(each, prefix, "", with_pointers=False)
            if each.having(Kind.POINTER):
                yield from specific(each, prefix, "_cptr", with_pointers=True)
            yield "end interface"


def abstract_interfaces() -> Iterator[str]:
    for name, listed in (text[:-1].split("(", 1) for verb, text in RULES if verb == "callback"):
        groups = [group.split() for group in listed.split(";")]
        names = [each for group in groups for each in group[1:]]
        declarations = [f"{declared} :: {', '.join(dummies)}" for declared, *dummies in groups]
        yield from interface_body("subroutine", f"MPI_{name}", names, declarations)


def each_sized_type(template: str) -> Iterator[str]:
    """gfortran has a macro for each kind that not every processor offers."""
    for declared in SIZED_TYPES:
        kind = re.sub(r"\D", "", declared)
        is_optional = kind in ("10", "16")
        yield from [f"#ifdef __GFC_{'INT' if 'integer' in declared else 'REAL'}_{kind}__"] * is_optional
        yield template.format(type=declared, name="godwit_sizeof_" + re.sub(r"\W", "", declared))
        yield from ["#endif"] * is_optional


def modules(abi: str, procedures: list[Procedure]) -> str:
    """In the template, a block between the lines `!each LIST` and `!end` is repeated for that list."""

    def repeated(block: re.Match[str]) -> str:
        text = block[2].rstrip("\n")
        return "\n".join(each_sized_type(text) if block[1] == "type" else (text.format(kind=each) for each in HANDLES))

    template = (SOURCE / "fortran/modules.F90.in").read_text()
    blocking = [
        each for each in procedures if each.having(Kind.BUFFER) and not (each.takes_c_descriptors or each.large)
    ]
    renamed = [(prefix, each) for prefix in ("MPI", "PMPI") for each in blocking]
    parts = {
        "blocking": [line for prefix, each in renamed for line in specific(each, prefix, "_fts", with_pointers=False)],
        "renames": [", &\n".join(f"{prefix}_{each.name} => {prefix}_{each.name}_fts" for prefix, each in renamed)],
        "numbers": [*parameters(abi, handles=False), *commons(abi, {})],
        "status": [*status_components(abi)],
        "mpi": [*parameters(abi, handles=True), *commons(abi, STATUSES), *predefined_callbacks(is_f08=False)],
        "mpi_interfaces": [*interfaces(procedures, is_f08=False)],
        "callbacks": [*abstract_interfaces()],
        "f08": [
            *parameters(abi, handles=True, typed=True),
            *commons(abi, F08_STATUSES),
            *predefined_callbacks(is_f08=True),
        ],
        "f08_interfaces": [*interfaces(procedures, is_f08=True)],
    }
    template = re.sub(r"!each (\w+)\n(.*?)!end", repeated, template, flags=re.DOTALL)
    return Template(template).substitute({name: "\n".join(lines) for name, lines in parts.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("abi", help="a folder of src/abi")
    parser.add_argument("modules", type=Path, help="where the modules' source goes")
    options = parser.parse_args()

    write(options.modules, modules(options.abi, read_procedures()))


if __name__ == "__main__":
    main()
