"""What other MPIs' modules keep in their libraries, under gfortran's names. See src/fortran/foreign.h."""

from collections.abc import Iterator

from fortran_table import HANDLES, Kind, Procedure, symbol
from generate import OBJECT, constant_rows

SYNONYMS = {"long_long": "long_long_int", "c_float_complex": "c_complex", "cxx_float_complex": "cxx_complex"}
POINTERS = {f"__iso_c_binding_C_{name}": "void *" for name in ("ptr", "funptr")}
TYPES = [*map(str.lower, HANDLES), "status"]


def alias(name: str, target: str) -> str:
    return f"ALIAS({name}, {target});"


def handle_values(abi: str) -> dict[str, str]:
    """Each predefined handle's number in Fortran, by its name in lower case and without mpi_."""
    values = {
        name.removeprefix("MPI_").lower(): parts[2] if (parts := OBJECT.fullmatch(value)) else value
        for base, name, value in constant_rows(abi)
        if base.removeprefix("MPI_") in HANDLES
    }
    return values | {synonym: values[name] for name, synonym in SYNONYMS.items()}


def handle_variables(prefix: str, values: dict[str, str]) -> Iterator[str]:
    return (f"HANDLE_VARIABLE({prefix}{name}, {value});" for name, value in values.items())


def type_tables(module: str, types: dict[str, str]) -> Iterator[str]:
    """What gfortran keeps for each derived type, which a program needs to put one in a CLASS(*) variable."""
    for name, held in types.items():
        number = 0
        for character in name.encode():
            number = (number * 65599 + character) % 2**32
        yield f"TYPE_TABLE(__{module}_MOD_, {name}, {held}, {number % 10**8});"


def handle_tables(module: str) -> Iterator[str]:
    return type_tables(module, {f"{module}_Mpi_{name}": "MPI_Status" if name == "status" else "int" for name in TYPES})


def mpich_names(procedure: Procedure, prefix: str) -> list[str]:
    """The specific procedures of mpi_f08. The names of the large-count ones changed in version 4.1."""
    suffix = "_f08ts" if procedure.having(Kind.BUFFER) else "_f08"
    prefix = prefix.replace("PMPI", "PMPIR")
    old = [symbol(prefix, procedure.name.removesuffix("_c"), f"{suffix}_large")] * procedure.large
    return [symbol(prefix, procedure.name, suffix), *old]


def mpich_modules(procedures: list[Procedure]) -> Iterator[str]:
    """The names of MPI_Sizeof's specifics changed in version 4.1."""
    sizes = {"ch": 1, "cx": 8, "d": 8, "i": 4, "l": 4, "r": 4, "ch1": 1, "cx8": 8, "cx16": 16, "l4": 4}
    sizes |= {f"i{size}": size for size in (1, 2, 4, 8)} | {f"r{size}": size for size in (4, 8)}
    for name, size in sizes.items():
        yield from (alias(f"__mpi_sizeofs_MOD_mpi_sizeof_{name}{rank}", f"size_is_{size}") for rank in ("", "v"))
    types = "__mpi_f08_types_MOD_"
    yield from (alias(f"{types}mpi_sizeof_{name}", f"size_is_{size}") for name, size in kind_sizes("x").items())
    for kind in map(str.lower, HANDLES):
        for operator, target in (("eq", "handles_equal"), ("neq", "handles_differ")):
            yield alias(f"__mpi_constants_MOD_{kind}{operator}", target)
            yield from (
                alias(f"{types}mpi_{kind}_{form.format(operator)}", target) for form in ("{}", "f08_{}_f", "f_{}_f08")
            )
        yield from (alias(f"{types}mpi_{kind}_{way}", "handle_itself") for way in ("c2f", "f2c"))
    for prefix in ("mpi", "pmpi"):
        yield from (
            alias(f"{types}{prefix}_status_{way}", f"{prefix}_status_f082f_")
            for way in ("f082f", "f2f08", "f082c", "c2f08")
        )
    yield from (alias(f"{types}mpi_status_{way}", "status_assign") for way in ("c_assign_f08", "f08_assign_c"))
    yield from handle_variables("__mpi_f08_compile_constants_MOD_mpi_", handle_values("mpich"))
    yield from (*handle_tables("mpi_f08_types"), *handle_tables("mpi_constants"))
    yield from type_tables("mpi_c_interface_types", POINTERS | {"mpi_c_interface_types_C_status": "MPI_Status"})
    for each in procedures:
        for prefix in ("MPI", "PMPI") * (bool(each.generic) and not each.having(Kind.BUFFER)):
            entry = symbol(prefix, each.name, "_f08")
            yield from (alias(name, entry) for name in mpich_names(each, prefix) if name != entry)


def kind_sizes(mark: str) -> dict[str, int]:
    """The types that MPI_Sizeof has a specific procedure for."""
    sizes = {"character": 1, "logical": 4} | {f"{mark}int{8 * size}": size for size in (1, 2, 4, 8)}
    for size in (4, 8, 16):
        sizes |= {f"{mark}real{8 * size}": size, f"{mark}complex{8 * size}": 2 * size}
    return sizes


def openmpi_modules(_: list[Procedure]) -> Iterator[str]:
    """In version 4 the handles are variables with C names, and the types belong to mpi_f08_types."""
    for name, size in kind_sizes("").items():
        for rank in ["scalar", *(f"r{each}" for each in range(1, 16))]:
            yield from (alias(f"{prefix}_sizeof_{name}_{rank}_", f"size_is_{size}") for prefix in ("mpi", "pmpi"))
    for module in ("mpi_types", "mpi_f08_types"):
        for kind in map(str.lower, HANDLES):
            yield alias(f"__{module}_MOD_ompi_{kind}_op_eq", "handles_equal")
            yield alias(f"__{module}_MOD_ompi_{kind}_op_ne", "handles_differ")
        yield from handle_tables(module)
    yield from type_tables("mpi_f08_types", POINTERS)
    values = handle_values("openmpi")
    values |= dict.fromkeys(("2complex", "2double_complex"), values["datatype_null"])  # which Godwit lacks
    yield from handle_variables("__mpi_f08_types_MOD_mpi_", values)
    yield from handle_variables("ompi_f08_mpi_", {name.removesuffix("_t"): value for name, value in values.items()})


MODULES = {"mpich": mpich_modules, "openmpi": openmpi_modules}
