#!/usr/bin/env python3
"""Writes one ABI's mpi.h, the prototypes of the bodies and the entry points, from api.table and constants.table."""

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from string import Template

SOURCE = Path(__file__).resolve().parent.parent / "src"
NOTICE = "/* Written by tools/generate.py. */"
OBJECT = re.compile(r"&(\w+):(\d+)")
MARKS = {"forms", "large", "anytime", "unlocked", "hot", "tool", "unchecked"}

# A body may take one of these in place of a handle. The entry point then finds the object, with that function.
LOOKUPS = {
    "struct comm *": "arg_comm",
    "struct datatype *": "arg_datatype",
    "struct file *": "arg_file",
    "struct group *": "arg_group",
    "struct info *": "arg_info",
    "struct op *": "arg_op",
    "struct request *": "arg_request",
    "struct session *": "arg_session",
    "struct window *": "arg_window",
}
# In place of `MPI_Comm *`: the entry point gives the caller a handle, or MPI_COMM_NULL.
NEW_COMM = "struct comm **"
# These may be NULL or a special constant, so only the body can check them.
OPTIONAL = re.compile(r"(void|char|MPI_Status|MPI_F08_status|MPI_Fint|\w+_function) \w+|int (argc|\w*weights)")


@dataclass(frozen=True)
class Parameter:
    const: str
    classic: str  # the base type in the classic call, or "none"
    large: str  # the base type in the _c twin; empty if the parameter is not one that calls for a twin
    stars: str
    name: str
    brackets: str
    object: str = ""  # the type that the body takes in its place: a key of LOOKUPS, or NEW_COMM

    def declare(self, large: bool) -> str:
        base = self.large if large and self.large else self.classic
        return f"{self.const}{base} {self.stars}{self.name}{self.brackets}"

    @property
    def is_numbers(self) -> bool:
        return bool(self.large and self.const and self.brackets)

    @property
    def is_callback(self) -> bool:
        return self.large.endswith("_function_c")

    @property
    def is_result(self) -> bool:
        """Whether it is a pointer that no call may leave NULL."""
        is_pointer = self.stars == "*" and not (self.const or self.brackets or self.classic == "none")
        return is_pointer and not OPTIONAL.fullmatch(f"{self.classic} {self.name}")

    def declare_in_body(self) -> str:
        if self.object:
            return self.object + self.name
        if self.is_numbers:
            return f"struct numbers {self.name}"
        return f"void (*{self.name})(void)" if self.is_callback else self.declare(large=True)

    def argument(self, large: bool) -> str:
        """What an entry point passes to the body."""
        if self.object:
            return f"{'&' * (self.object == NEW_COMM)}{self.name}_object"
        if self.classic == "none" and not large:
            return "0"
        if self.is_numbers:
            return f"(struct numbers){{{self.name}, sizeof *{self.name} == sizeof(int64_t)}}"
        if self.is_callback:
            return f"(void (*)(void)){self.name}"
        return f"{self.name} ? &wide_{self.name} : NULL" if self.is_narrowed(large) else self.name

    def is_narrowed(self, large: bool) -> bool:
        """Whether it is a result that the body gives in a wider type than the caller's."""
        return bool(self.large and self.stars) and not (large or self.is_callback or self.classic == "none")


@dataclass(frozen=True)
class Entry:
    """One function of mpi.h."""

    name: str
    body: str
    parameters: tuple[Parameter, ...]
    marks: frozenset[str]
    value: str  # the type that it returns, if that is not an error code
    variadic: bool
    large: bool = False
    form: str = "BLOCKING"

    def signature(self, prefix: str) -> str:
        declared = [each.declare(self.large) for each in self.parameters if self.large or each.classic != "none"]
        declared += ["MPI_Info info"] * (self.form == "PERSISTENT")
        declared += ["MPI_Request *request"] * (self.form != "BLOCKING") + ["..."] * self.variadic
        return f"{self.value or 'int'} {prefix}_{self.name}({', '.join(declared) or 'void'})"

    def body_signature(self) -> str:
        declared = [each.declare_in_body() for each in self.parameters]
        declared += ["bool large"] * ("large" in self.marks) + ["const struct form *form"] * ("forms" in self.marks)
        return f"{self.value or 'int'} {self.body}({', '.join(declared) or 'void'})"

    def call(self) -> str:
        arguments = [each.argument(self.large) for each in self.parameters]
        if "large" in self.marks:
            arguments.append(str(self.large).lower())
        if "forms" in self.marks:
            info = "info" if self.form == "PERSISTENT" else "MPI_INFO_NULL"
            request = "NULL" if self.form == "BLOCKING" else "request"
            arguments.append(f"&(struct form){{FORM_{self.form}, {info}, {request}}}")
        return f"{self.body}({', '.join(arguments)})"

    def file(self) -> str:
        """The file that its errors are raised on, if any. MPI_File_close must name its own, before that is gone."""
        if self.body in {"api_file_open", "api_file_delete", "api_register_datarep"}:
            return "MPI_FILE_NULL"
        return next((each.name for each in self.parameters if each.classic == "MPI_File" and not each.stars), "")

    def communicator(self) -> str:
        """Where its errors are raised. The calls that free a communicator name their argument `handle`."""
        for each in self.parameters:
            if each.classic == "MPI_Comm" and not each.stars:
                return each.name
            if each.classic == "MPI_Comm" and each.name == "handle":
                return "handle ? *handle : MPI_COMM_NULL"
        return "MPI_COMM_NULL"

    def window(self) -> str:
        """The window that its errors are raised on, if any."""
        if self.name == "Win_free":
            return "win ? *win : MPI_WIN_NULL"
        return next((each.name for each in self.parameters if each.classic == "MPI_Win" and not each.stars), "")

    def session(self) -> str:
        """The session that its errors are raised on, if any."""
        return next((each.name for each in self.parameters if each.classic == "MPI_Session" and not each.stars), "")

    def checks(self) -> Iterator[str]:
        """A new communicator is cleared first, so that every failure leaves MPI_COMM_NULL."""
        for each in sorted(self.parameters, key=lambda each: each.object != NEW_COMM):
            if each.object == NEW_COMM:
                yield f"arg_newcomm({each.name})"
            elif each.object and each.stars:
                yield f'arg_pointer({each.name}, "{each.name}")'
                yield f"{LOOKUPS[each.object]}(*{each.name}, &{each.name}_object)"
            elif each.object:
                yield f"{LOOKUPS[each.object]}({each.name}, &{each.name}_object)"
            elif each.is_result and "unchecked" not in self.marks:
                yield f'arg_pointer({each.name}, "{each.name}")'

    def statements(self) -> Iterator[str]:
        if self.value:
            yield f"return {self.call()};"
            return
        if "tool" in self.marks:
            guard = "" if "anytime" in self.marks else "!tool_openings ? MPI_T_ERR_NOT_INITIALIZED : "
            yield from ["lock_enter();", f"int code = {guard}{self.call()};", "lock_leave();", "return code;"]
            return
        narrowed = [each for each in self.parameters if each.is_narrowed(self.large)]
        for each in narrowed:
            yield f"{each.large} wide_{each.name} = {each.name} ? *{each.name} : 0;"
        for each in self.parameters:
            if each.object:
                yield f"{each.object.replace('**', '*')}{each.name}_object = NULL;"
        if "unlocked" not in self.marks:
            yield "lock_enter();"
        guard = "" if "anytime" in self.marks else "UNLIKELY(!api_is_open()) ? ERR_NOT_OPEN : "
        first, *steps = *self.checks(), self.call()
        yield f"int failure = {guard}{first};"
        for step in steps:
            yield from ["if (LIKELY(!failure))", f"    failure = {step};"]
        for each in self.parameters:
            if each.object == NEW_COMM:
                yield from ["if (!failure)", f"    newcomm_give({each.name}_object, {each.name});"]
            elif each.object and each.stars and self.name.endswith(("_free", "_finalize", "_disconnect")):
                yield from ["if (!failure)", f"    *{each.name} = {each.classic.upper()}_NULL;"]
        if session := self.session():
            yield from ["if (UNLIKELY(failure))", f"    session_blame({session}, failure);"]
        if file := self.file():
            yield from ["if (UNLIKELY(failure))", f"    entry_blame_file({file}, failure);"]
        for each in narrowed:
            wide = f"wide_{each.name}"
            yield f"if ({each.name})"
            yield f"    *{each.name} = {f'entry_narrow({wide})' if each.classic == 'int' else wide};"
        if window := self.window():
            yield "if (UNLIKELY(failure))"
            yield f"    window_blame({window});"
        leave = "entry_leave_unlocked" if "unlocked" in self.marks else "entry_leave"
        yield f'return {leave}(failure, "MPI_{self.name}", {self.communicator()});'

    def definition(self) -> str:
        statements = "".join(f"    {line}\n" for line in self.statements())
        flattened = "FLATTENED " * ("hot" in self.marks and not self.large)
        return f"EXPORTED {flattened}{self.signature('PMPI')}\n{{\n{statements}}}\nENTRY_ALIAS(MPI_{self.name});\n"


def table_lines(path: Path) -> list[str]:
    """The lines of a table, without comments, and with indented lines joined to the one above."""
    text = re.sub(r"\n +", " ", re.sub(r"#.*", "", path.read_text()))
    return [line.strip() for line in text.splitlines() if line.strip()]


def repeat(line: str) -> Iterator[str]:
    choices = re.search(r"\{(.*?)\}", line)
    if not choices:
        yield line
        return
    for choice in choices[1].split(","):
        yield re.sub(r"\bMPI_Type\b", "MPI_Datatype", line.replace(choices[0], "@").replace("@", choice))


def parse_parameters(text: str, shorthands: dict[str, tuple[Parameter, ...]]) -> Iterator[Parameter]:
    for item in text.split(", ") if text else []:
        if item in shorthands:
            yield from shorthands[item]
        elif parts := re.fullmatch(r"(const )?(?:(\w+)(?:\|(\w+))? )?(\**)(\w+)([][\d]*)", item):
            const, classic, large, stars, name, brackets = parts.groups("")
            yield Parameter(const, classic or "int", large, stars, name, brackets)
        else:
            raise SystemExit(f"api.table: cannot read the parameter '{item}'")


def family(entry: Entry) -> Iterator[Entry]:
    """A function of the table with its other forms and their twins."""
    forms = [entry]
    if "forms" in entry.marks:
        forms.append(replace(entry, name=f"I{entry.name.lower()}", form="NONBLOCKING"))
        forms.append(replace(entry, name=f"{entry.name}_init", form="PERSISTENT"))
    for form in forms:
        yield form
        if any(each.large for each in entry.parameters):
            yield replace(form, name=f"{form.name}_c", large=True)


def read_entries() -> list[Entry]:
    shorthands: dict[str, tuple[Parameter, ...]] = {}
    entries: dict[str, Entry] = {}
    for line in (each for row in table_lines(SOURCE / "api/api.table") for each in repeat(row)):
        if parts := re.fullmatch(r"([a-z]\w*) = (.*)", line):
            shorthands[parts[1]] = tuple(parse_parameters(parts[2], shorthands))
        elif parts := re.fullmatch(r"(\w+) = (\w+)( classic)?", line):
            entries[parts[1]] = replace(entries[parts[2]], name=parts[1], large=parts[1].endswith("_x"))
            if f"{parts[2]}_c" in entries and not parts[1].endswith("_x") and not parts[3]:
                entries[f"{parts[1]}_c"] = replace(entries[f"{parts[2]}_c"], name=f"{parts[1]}_c")
        elif (parts := re.fullmatch(r"(\w+)\((.*?)(, \.\.\.)?\)(?: -> (\w+))?(.*)", line)) and MARKS.issuperset(
            parts[5].split()
        ):
            name, listed, dots, value, marks = parts.groups("")
            parameters = tuple(parse_parameters(listed, shorthands))
            first = Entry(name, f"api_{name.lower()}", parameters, frozenset(marks.split()), value, bool(dots))
            entries.update((each.name, each) for each in family(first))
        else:
            raise SystemExit(f"api.table: cannot read the line '{line}'")
    return list(entries.values())


def constant_rows(abi: str) -> Iterator[tuple[str, str, str]]:
    """The type, name and value of each constant that the ABI has."""
    heading, *rows = table_lines(SOURCE / "abi/constants.table")
    column = heading.split().index(abi)
    kind = ""
    for row in rows:
        if row.startswith("["):
            kind = row[1:-1]
        elif (value := row.split()[column]) != "-":
            yield kind, f"MPI_{row.split()[0]}", value


def constants(abi: str) -> Iterator[str]:
    for kind, rows in groupby(constant_rows(abi), key=lambda row: row[0]):
        cast = "" if kind == "int" else f"({kind})"
        yield ""
        for _, name, value in rows:
            if parts := OBJECT.fullmatch(value):
                yield f"extern char {parts[1]}[];"
                yield f"#define {name} ({cast}(void *){parts[1]})"
            else:
                yield f"#define {name} " + (value if value.isalnum() and not cast else f"({cast}{value})")


def objects(abi: str) -> Iterator[str]:
    """For each type whose predefined handles are addresses, a macro that lists the objects."""
    for kind, rows in groupby(constant_rows(abi), key=lambda row: row[0]):
        if listed := [f"X({parts[1]}, {parts[2]}, size)" for *_, value in rows if (parts := OBJECT.fullmatch(value))]:
            yield f"#define OBJECTS_OF_{kind}(X, size) {' '.join(listed)}\n"


def chapters() -> str:
    code = "".join(path.read_text() for path in (SOURCE / "api").glob("*.c"))
    return re.sub(r"/\*.*?\*/", "", code, flags=re.DOTALL)


def defined_bodies() -> set[str]:
    """The api_ names in the chapters' code. One that is only called fails to link, so no more care is needed."""
    return set(re.findall(r"\bapi_\w+", chapters()))


def with_objects(entries: list[Entry]) -> Iterator[Entry]:
    """Notes which parameters each body takes as objects. The compiler checks the body against the result."""
    definitions = dict(re.findall(r"^int (api_\w+)\(([^)]*)\)", chapters(), flags=re.MULTILINE))
    for entry in entries:
        declared = definitions.get(entry.body, "").split(",")
        parameters = list(entry.parameters)
        for index, text in enumerate(declared[: len(parameters)]):
            if (kind := re.match(r"\s*(struct \w+ \*+)", text)) and (kind[1] in LOOKUPS or kind[1] == NEW_COMM):
                parameters[index] = replace(parameters[index], object=kind[1])
        yield replace(entry, parameters=tuple(parameters))


def write(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that editing one chapter does not rebuild the others."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("abi", help="a folder of src/abi")
    parser.add_argument("header", type=Path, help="where mpi.h goes")
    parser.add_argument("folder", type=Path, help="where bodies.h, objects.h and entries.c go")
    options = parser.parse_args()

    entries = list(with_objects(read_entries()))
    header = Template((SOURCE / "abi/mpi.h.in").read_text()).substitute(
        types=(SOURCE / "abi" / options.abi / "types.h.in").read_text(),
        constants="\n".join(constants(options.abi)),
        prototypes="\n".join(f"{entry.signature(prefix)};" for prefix in ("MPI", "PMPI") for entry in entries),
    )
    write(options.header, header)
    write(options.folder / "objects.h", "\n".join([NOTICE, "#pragma once", *objects(options.abi)]))

    bodies = dict.fromkeys(f"{entry.body_signature()};" for entry in entries)
    structs = [f"{kind.rstrip(' *')};" for kind in LOOKUPS]
    # A body may name its parameters as it likes, which clang-tidy would hold against these lines.
    write(
        options.folder / "bodies.h",
        "\n".join([NOTICE, "#pragma once", *structs, "// NOLINTBEGIN", *bodies, "// NOLINTEND\n"]),
    )

    defined = defined_bodies()
    definitions = [entry.definition() for entry in entries if entry.body in defined]
    includes = [f'#include "api/{name}.h"' for name in ("entry", "file", "request", "session", "window")]
    write(options.folder / "entries.c", "\n".join([NOTICE, *includes, "", *definitions]))


if __name__ == "__main__":
    main()
