#!/usr/bin/env python3
"""Writes the C functions that one ABI's Fortran programs call. src/fortran/convert.h says how they work."""

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fortran_foreign import MODULES, alias
from fortran_table import Argument, Kind, Procedure, read_procedures, symbol
from generate import write

TEXT_LISTS = {
    "argv": "OWNED char **c_argv = is_root ? fortran_texts(argv, argv_length, 1, -1) : NULL;",
    "commands": "OWNED char **c_commands = "
    "is_root ? fortran_texts(commands, commands_length, 1, MAX(*count, 0)) : NULL;",
    "argvs": "OWNED_ROWS char ***c_argvs = is_root ? fortran_text_rows(argvs, argvs_length, *count) : NULL;",
}


@dataclass
class Wrapper:
    """The C function for one procedure, built up argument by argument."""

    procedure: Procedure
    is_f08: bool
    has_descriptors: bool = False
    parameters: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)  # the lengths of strings
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)

    def has(self, name: str) -> bool:
        return any(each.name == name for each in self.procedure.arguments)

    def buffer(self, name: str) -> str:
        return f"{'descriptor' if self.has_descriptors else 'fortran'}_buffer({name})"

    def length(self, array: str) -> str:
        if array in ("sendtypes", "recvtypes"):
            shape = "godwit_comm_shape(PMPI_Comm_f2c(*comm))"
            if "neighbor" in self.procedure.name.lower():
                return f"{shape}.{'outdegree' if array == 'sendtypes' else 'indegree'}"
            return f"{self.buffer('sendbuf')} == MPI_IN_PLACE ? 0 : " * (array == "sendtypes") + f"{shape}.peers"
        return {"datatypes": "*max_datatypes", "infos": "is_root ? *count : 0"}.get(array, "*count")

    def announce(self, argument: str) -> None:
        language = "LANGUAGE_FORTRAN_NARROW" if self.procedure.narrow else "LANGUAGE_FORTRAN"
        self.before.append(f"godwit_announce({language}, (uintptr_t){argument});")
        self.after.append("godwit_announce(LANGUAGE_C, 0);")

    def array(self, each: Argument, converter: str) -> str:
        name = each.name
        self.before.append(f"SCRATCH room_{name};")
        self.before.append(f"MPI_Count n_{name} = {self.length(name)};")
        self.before.append(f"{each.base} *c_{name} = fortran_{converter}_in(&room_{name}, {name}, n_{name});")
        if each.intent != "in":
            self.after.append(f"fortran_{converter}_out({name}, c_{name}, n_{name});")
        return f"c_{name}"

    def handle(self, each: Argument) -> str:
        name, kind = each.name, each.base.removeprefix("MPI_").replace("Datatype", "Type")
        if each.is_array:
            return self.array(each, f"{kind.lower()}s")
        value = f"{each.base.upper()}_NULL" if each.intent == "out" else f"F2C({kind}, *{name})"
        if re.fullmatch(r"type_(size|extent|get_(true_)?extent)(_x)?", self.procedure.subject):
            return f"F2C(Type, fortran_unsigned_type(*{name}))"
        if self.procedure.name == "Type_commit":
            self.after.append(f"if (!code) kind_note_datatype(*{name});")
        if each.intent == "in":
            return f"&({each.base}){{{value}}}" if self.procedure.name == "Cancel" else value
        self.before.append(f"{each.base} c_{name} = {value};")
        self.after.append(f"*{name} = C2F({kind}, c_{name});")
        return f"&c_{name}"

    def number(self, each: Argument) -> str:
        name = each.name
        if each.base == "MPI_Aint" and self.procedure.narrow and each.is_array:
            return self.array(each, "addresses")
        if each.base == "MPI_Aint" and self.procedure.narrow and each.intent == "out":
            self.before.append(f"MPI_Aint c_{name} = 0;")
            self.after.append(f"*{name} = (int)c_{name};")
            return f"&c_{name}"
        if name == "outcount" and self.has("indices"):
            self.before.append("int c_outcount = 0;")
            self.after += ["for (int i = 0; i < c_outcount; i++) indices[i]++;", "*outcount = c_outcount;"]
            return "&c_outcount"
        if name == "indx" and not each.is_array:
            self.before.append("int c_indx = MPI_UNDEFINED;")
            self.after.append("*indx = c_indx + (c_indx != MPI_UNDEFINED);")
            return "&c_indx"
        if name in ("buflen", "pset_len"):
            self.before.append(f"int c_{name} = fortran_capacity(*{name});")
            self.before.append(f"bool has_room = *{name} > 0;")
            self.after.append(f"if (!code{' && *flag' * self.has('flag')}) *{name} = c_{name} - 1;")
            return f"&c_{name}"
        if name == "errcodes" or name.endswith("weights"):
            return f"fortran_integers({name})"
        if name == "keyval" and each.intent == "in":
            return "fortran_keyval(*keyval)"
        return f"*{name}" if each.intent == "in" and not each.is_array and each.base != "void" else f"(void *){name}"

    def text(self, each: Argument) -> str:
        name = each.name
        self.hidden.append(f"size_t {name}_length")
        if each.is_array:
            self.before.append(TEXT_LISTS[name])
        elif each.intent == "in":
            keeps_indent = str(name in ("name", "string")).lower()
            self.before.append(f"OWNED char *c_{name} = fortran_text({name}, {name}_length, {keeps_indent});")
        else:
            found = " && *flag" * self.has("flag") + " && has_room" * (self.has("buflen") or self.has("pset_len"))
            self.before.append(f"char c_{name}[TEXT_CAPACITY];")
            self.after.append(f"if (!code{found}) fortran_text_out({name}, {name}_length, c_{name});")
        return f"c_{name}"

    def word(self, each: Argument) -> str:
        if each.intent == "out":
            self.before.append("void *c_value = NULL;")
            self.announce("&c_value")
            self.after.append("if (!code && *flag) *attribute_val = fortran_attribute(*keyval, c_value);")
            return "&c_value"
        if each.name == "attribute_val":
            self.announce("*attribute_val")
        if self.has("keyval"):
            return f"(void *)(MPI_Aint)*{each.name}"
        procedures = ", ".join(callback.name for callback in self.procedure.having(Kind.CALLBACK))
        maker = "request" if self.has("request") else "datarep"
        self.before.append(f"struct closure *closure = fortran_{maker}_closure({procedures}, extra_state);")
        self.after += ["if (code) free(closure);"] * self.has("request")
        return "closure"

    def callback(self, each: Argument) -> str:
        if "Grequest" in each.base or "Datarep" in each.base:
            adapter = f"fortran_{each.name}{'_c' * each.base.endswith('_c')}"
            return f"!fortran_converts({each.name}) ? NULL : " * ("conversion" in each.base) + adapter
        if each.name != "delete_fn":
            self.announce(each.name)
        return f"({each.base} *){each.name}"

    def convert(self, each: Argument) -> str:
        """Declares the argument, and gives what the C function gets for it."""
        name, declared = each.name, "void"
        if each.kind == Kind.CALLBACK:
            declared, passed = "procedure", self.callback(each)
        elif each.kind == Kind.HANDLE:
            declared, passed = "int", self.handle(each)
        elif each.kind == Kind.TEXT:
            declared, passed = "char", self.text(each)
        elif each.kind == Kind.WORD:
            declared, passed = "MPI_Aint", self.word(each)
        elif each.kind in (Kind.NUMBER, Kind.LOGICAL):
            declared, passed = each.base, self.number(each)
        elif each.kind == Kind.DETACHED and self.is_f08:
            passed = name
            self.after.append(f"if (!code) fortran_buffer_out({name});")
        else:
            passed = {
                Kind.BUFFER: self.buffer(name),
                Kind.STATUS: f"fortran_status({name})",
                Kind.DETACHED: f"&(void *){{{name}}}",
                Kind.POINTER: name,
            }[each.kind]
        self.parameters.append(f"{'int' if self.procedure.narrow and declared == 'MPI_Aint' else declared} *{name}")
        return passed

    def statements(self, prefix: str) -> list[str]:
        procedure = self.procedure
        if procedure.name.startswith("Comm_spawn"):
            self.before.append("bool is_root = godwit_comm_shape(PMPI_Comm_f2c(*comm)).rank == *root;")
        passed = ["0", "NULL"] * (procedure.name in ("Init", "Init_thread", "Info_create_env"))
        passed += [self.convert(each) for each in procedure.arguments]
        call = f"{prefix}_{procedure.name}({', '.join(passed)});"
        if procedure.has_ierror:
            self.parameters.append("int *ierror")
            return [*self.before, f"int code = {call}", *self.after, "if (ierror) *ierror = code;"]
        return ["return " * bool(procedure.value) + call]

    def declared(self) -> str:
        fresh = Wrapper(self.procedure, self.is_f08)
        fresh.statements("MPI")
        return ", ".join(fresh.parameters + fresh.hidden) or "void"

    def definition(self, prefix: str) -> str:
        name = symbol(prefix, self.procedure.name, "_f08" * self.is_f08)
        head = f"EXPORTED {self.procedure.value or 'void'} {name}({self.declared()})"
        return "\n    ".join([f"{head}\n{{", *self.statements(prefix)]) + "\n}"


def entries(procedure: Procedure, prefix: str) -> Iterator[str]:
    name = procedure.name
    if not procedure.large:
        yield Wrapper(procedure, is_f08=False).definition(prefix)
    if procedure.having(Kind.POINTER) and not procedure.large:
        yield alias(symbol(prefix, name, "_cptr"), symbol(prefix, name))
    if procedure.generic:
        if procedure.large or procedure.having(Kind.DETACHED):
            yield Wrapper(procedure, is_f08=True).definition(prefix)
        else:
            yield alias(symbol(prefix, name, "_f08"), symbol(prefix, name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("abi", help="a folder of src/abi")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()

    is_own = options.abi == "standard"
    procedures = read_procedures()
    lines = ["/* Written by tools/fortran_entries.py. */", f'#include "fortran/{"convert" if is_own else "foreign"}.h"']
    lines += [text for each in procedures for prefix in ("MPI", "PMPI") for text in entries(each, prefix)]
    if not is_own:
        lines += MODULES[options.abi](procedures)
    write(options.output, "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
