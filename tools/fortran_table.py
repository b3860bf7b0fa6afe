"""The functions that have bodies, as Fortran sees them: api.table read through src/fortran/fortran.table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from generate import SOURCE, Entry, Parameter, defined_bodies, read_entries, repeat, table_lines

HANDLES = ["Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Session", "Win"]
ONLY_IN_C = r"T_.*|.*_(toint|fromint|c2f|f2c|c2f08|f082c)"
# The calls of MPI-1 that have successors take a plain INTEGER for an address or an attribute, and are not in mpi_f08.
NARROW = r"(Attr_\w+|Keyval_\w+|Address|Errhandler_(create|set|get)|Type_(hvector|hindexed|struct|extent|lb|ub))(_c)?"
RULES = [line.split(maxsplit=1) for row in table_lines(SOURCE / "fortran/fortran.table") for line in repeat(row)]


class Kind(Enum):
    NUMBER = auto()
    LOGICAL = auto()
    HANDLE = auto()
    STATUS = auto()
    BUFFER = auto()  # of any type
    POINTER = auto()  # an address that MPI gives out
    DETACHED = auto()  # the same, but only mpi_f08 has room for it
    WORD = auto()  # an attribute or extra state, which is a pointer in C
    TEXT = auto()
    CALLBACK = auto()


VOID_KINDS = {
    "baseptr": Kind.POINTER,
    "buffer_addr": Kind.DETACHED,
    "attribute_val": Kind.WORD,
    "extra_state": Kind.WORD,
}


@dataclass(frozen=True)
class Argument:
    name: str  # in api.table
    keyword: str  # in the standard
    kind: Kind
    base: str  # the type in C
    intent: str
    is_array: bool


@dataclass(frozen=True)
class Procedure:
    name: str
    arguments: tuple[Argument, ...]
    value: str  # the C type of a function's result; empty for a subroutine
    narrow: bool
    large: bool  # a _c twin, which only mpi_f08 has
    generic: str  # its name in mpi_f08; empty if it is not there
    subject: str  # its name in fortran.table
    is_collective: bool

    @property
    def has_ierror(self) -> bool:
        return not self.value and self.name != "Pcontrol"

    def having(self, kind: Kind) -> list[Argument]:
        return [each for each in self.arguments if each.kind == kind]

    @property
    def short_name(self) -> str:
        """One that fits, with its arguments, on a line of mpif.h."""
        return re.sub(r"Neighbor(_alltoall[vw]_init)", r"Nbr\1", self.name)

    @property
    def outlasts_call(self) -> bool:
        """Whether MPI goes on using its buffers."""
        is_handed_on = any(each.base in ("MPI_Request", "MPI_Win") for each in self.arguments)
        return is_handed_on or "attach" in self.subject or self.subject.endswith(("_begin", "_end"))

    @property
    def takes_c_descriptors(self) -> bool:
        """Only where a copy of the buffer would not do: see src/fortran/descriptor.h."""
        return any(self.outlasts_call or each.keyword == "location" for each in self.having(Kind.BUFFER))


def symbol(prefix: str, name: str, suffix: str = "") -> str:
    return f"{prefix}_{name}{suffix}_".lower()


def c_label(prefix: str, name: str, suffix: str) -> str:
    """The function that takes a specific procedure's buffers as C descriptors."""
    return f"godwit_{prefix}_{name}{suffix}".lower()


def ruled(verb: str, subject: str) -> list[str]:
    rows = (text.split() for each, text in RULES if each == verb)
    return [word for pattern, *words in rows if re.fullmatch(pattern, subject) for word in words]


def kind_of(parameter: Parameter, base: str) -> Kind:
    if base == "void":
        return VOID_KINDS.get(parameter.name, Kind.BUFFER)
    if base == "char":
        return Kind.TEXT
    if base in ("MPI_Status", "MPI_Fint"):
        return Kind.STATUS
    if "_function" in base:
        return Kind.CALLBACK
    return Kind.HANDLE if base.removeprefix("MPI_") in HANDLES else Kind.NUMBER


def subject_of(entry: Entry) -> str:
    return entry.body.removeprefix("api_") if "forms" in entry.marks else entry.name.lower().removesuffix("_c")


def arguments_of(entry: Entry) -> Iterator[Argument]:
    subject = subject_of(entry)
    keywords = dict(pair.split("=") for pair in reversed(ruled("name", subject)))
    logicals, inouts = ruled("logical", subject), ruled("inout", subject)
    parameters = list(entry.parameters)
    parameters += [Parameter("", "MPI_Info", "", "", "info", "")] * (entry.form == "PERSISTENT")
    parameters += [Parameter("", "MPI_Request", "", "*", "request", "")] * (entry.form != "BLOCKING")
    if parameters and parameters[0].name == "argc":
        del parameters[:2]
    for each in parameters:
        base = each.large if entry.large and each.large else each.classic
        if base == "none":
            continue
        kind = Kind.LOGICAL if each.name in logicals else kind_of(each, base)
        is_array = bool(each.brackets) or each.name == "statuses" or each.name.endswith("weights")
        is_input = (
            bool(each.const)
            or not (each.stars or each.brackets)
            or (kind == Kind.TEXT and is_array)
            or (kind == Kind.WORD and "get" not in subject)
            or each.name == "ranges"
            or subject in ("cancel", "abi_set_fortran_booleans")
        )
        intent = "in" if is_input else "inout" if each.name in inouts else "out"
        keyword = each.name
        if keyword in ("handle", "object"):
            keyword = "fh" if base == "MPI_File" else base.removeprefix("MPI_").lower()
        yield Argument(each.name, keywords.get(each.name, keyword), kind, base, intent, is_array)


def generic_of(entry: Entry) -> str:
    """A twin overloads the classic name where some INTEGER grows, and is not needed where only the kind's name does."""
    if re.fullmatch(NARROW, entry.name):
        return ""
    if not entry.name.endswith("_c") or any(each.is_callback for each in entry.parameters):
        return entry.name
    return entry.name.removesuffix("_c") * any(each.large and each.classic == "int" for each in entry.parameters)


def read_procedures() -> list[Procedure]:
    defined = defined_bodies()
    return [
        Procedure(
            name=entry.name,
            arguments=tuple(arguments_of(entry)),
            value="" if entry.value == "int" else entry.value,
            narrow=bool(re.fullmatch(NARROW, entry.name)),
            large=entry.name.endswith("_c"),
            generic=generic_of(entry),
            subject=subject_of(entry),
            is_collective="forms" in entry.marks,
        )
        for entry in read_entries()
        if entry.body in defined and not re.fullmatch(ONLY_IN_C, entry.name)
    ]
