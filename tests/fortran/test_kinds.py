"""Flags that change Fortran's kinds: a program is right, or is refused with the cause."""

import os
import subprocess
from pathlib import Path

import pytest

PREFIX = Path(os.environ["TEST_PREFIX"])
BINDINGS = {"header": "include 'mpif.h'", "module": "use mpi", "f08": "use mpi_f08"}
PROGRAM = """
{binding}
{buffer} :: x(4) = 1, y(4) = 0
{integer} :: e, n = 4, me = -1
call MPI_Init(e)
{more}
call MPI_Allreduce(x, y, n, {datatype}, MPI_SUM, MPI_COMM_WORLD, e)
if (all(y == 2)) print *, 'right'
call MPI_Finalize(e)
end
"""


def outcome(folder, flags, binding, buffer, datatype, integer="integer*4", more="", bare=False, abi="standard"):
    """Whether the program built and ran, and what was printed."""
    fields = {"binding": BINDINGS[binding], "buffer": buffer, "datatype": datatype, "integer": integer, "more": more}
    (folder / "p.f90").write_text(PROGRAM.format(**fields))
    mpifort = f"'{PREFIX}/bin/mpifort' --abi {abi}"
    build = f"{mpifort} {flags} -c p.f90"
    if bare:
        build = f"$GODWIT_FC -I'{PREFIX}/include' {flags} -c p.f90"
    script = f"{build} && {mpifort} p.o -o p && '{PREFIX}/bin/mpiexec' --timeout 60 -n 2 ./p"
    done = subprocess.run(["sh", "-c", f"({script}) 2>&1"], cwd=folder, stdout=subprocess.PIPE, text=True, check=False)
    return done.returncode == 0, done.stdout


@pytest.mark.parametrize(("binding", "bare"), [("header", False), ("header", True), ("module", True), ("f08", True)])
@pytest.mark.parametrize(
    ("flags", "buffer", "datatype", "integer", "cause"),
    [
        ("-fdefault-integer-8", "integer", "MPI_INTEGER", "integer", "integer"),
        ("-fdefault-integer-8", "integer", "MPI_INTEGER", "integer*4", "-fdefault-integer-8"),
        ("-finteger-4-integer-8", "integer", "MPI_INTEGER", "integer", "integer"),
        ("-fdefault-real-8 -fdefault-double-8", "real", "MPI_REAL", "integer", "-fdefault-real-8"),
        ("-freal-4-real-8", "complex*8", "MPI_COMPLEX8", "integer", "real"),
        ("-freal-8-real-4", "double precision", "MPI_DOUBLE_PRECISION", "integer", "real"),
    ],
)
def test_a_wrong_size_is_refused(tmp_path, flags, buffer, datatype, integer, cause, binding, bare):
    ran, output = outcome(tmp_path, flags, binding, buffer, datatype, integer, bare=bare)
    assert not ran and cause in output.lower()


@pytest.mark.parametrize("binding", BINDINGS)
def test_doubles_of_sixteen_bytes_are_refused(tmp_path, binding):
    ran, output = outcome(tmp_path, "-fdefault-real-8", binding, "double precision", "MPI_DOUBLE_PRECISION")
    assert not ran and "REAL(16)" in output


@pytest.mark.parametrize("abi", ["mpich", "openmpi"])
@pytest.mark.parametrize(("binding", "flags"), [("header", ""), ("header", "-std=f2008"), ("module", "")])
def test_other_abis_check_too(tmp_path, binding, flags, abi):
    flags += " -fdefault-real-8"
    more = "call MPI_Type_size(MPI_REAL, me, e); if (me /= 4) stop 1"
    ran, output = outcome(tmp_path, flags, binding, "real", "MPI_REAL", "integer", more, abi=abi)
    assert not ran and "-fdefault-real-8" in output
    ran, output = outcome(tmp_path, flags, binding, "real", "MPI_REAL8", "integer", more, abi=abi)
    assert ran and output.split() == ["right"] * 2


def test_the_checked_header_takes_what_the_plain_one_does(tmp_path):
    more = """
    block
    type pair; real :: key, value; end type
    type(pair), allocatable :: pairs(:)
    pairs = [pair(1, 2), pair(3, 4)]
    call MPI_Bcast(pairs%value, 2, MPI_REAL8, 0, MPI_COMM_WORLD, e)
    call MPI_Allreduce(x([2, 1]), y, 2, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD, e)
    if (any(pairs%key /= [1, 3])) stop 1
    end block
    """
    ran, output = outcome(tmp_path, "-fdefault-real-8", "header", "real", "MPI_REAL8", more=more)
    assert ran and output.split() == ["right"] * 2


@pytest.mark.parametrize("flags", ["-fdefault-real-8", "-fdefault-real-8 -fdefault-integer-8"])
def test_the_checked_header_serves_repeated_calls(tmp_path, flags):
    more = """
    call MPI_Allreduce(x, y, n, MPI_REAL8, MPI_MAX, MPI_COMM_WORLD, e)
    if (any(y /= 1)) stop 1
    if (n < 0) call MPI_Neighbor_alltoallv_init(x, [n], [n], n, y, [n], [n], n, n, n, me, e)
    """
    ran, output = outcome(tmp_path, flags, "header", "real", "MPI_REAL8", more=more)
    assert ran and output.split() == ["right"] * 2


def test_a_wide_result_is_refused(tmp_path):
    more = "call MPI_Comm_rank(MPI_COMM_WORLD, y(1), e)"
    ran, output = outcome(tmp_path, "-fdefault-integer-8", "header", "integer", "MPI_INTEGER8", more=more)
    assert not ran and "INTEGER(8) to INTEGER(4)" in output


def test_a_derived_type_is_checked(tmp_path):
    more = "call MPI_Type_contiguous(1, MPI_REAL, me, e); call MPI_Type_commit(me, e)"
    ran, output = outcome(tmp_path, "-fdefault-real-8", "module", "real", "me", more=more)
    assert not ran and "REAL(8)" in output


@pytest.mark.parametrize(("binding", "bare"), [("header", False), ("header", True), ("f08", False)])
@pytest.mark.parametrize(
    ("flags", "buffer", "datatype"),
    [
        ("-fdefault-integer-8 -fdefault-real-8", "integer", "MPI_INTEGER8"),
        ("-fdefault-real-8", "real", "MPI_DOUBLE_PRECISION"),
        ("-fdefault-real-8 -std=f2008", "real", "MPI_REAL8"),
    ],
)
def test_the_right_size_works(tmp_path, flags, buffer, datatype, binding, bare):
    more = "call MPI_Type_size(MPI_REAL, me, e); if (me /= 4) stop 1"
    ran, output = outcome(tmp_path, f"{flags} -Wall -Werror", binding, buffer, datatype, "integer(4)", more, bare)
    assert ran and output.split() == ["right"] * 2


@pytest.mark.parametrize(("buffer", "datatype"), [("integer*4", "MPI_INTEGER"), ("real*4", "MPI_REAL")])
def test_narrow_buffers_keep_their_datatypes(tmp_path, buffer, datatype):
    ran, output = outcome(tmp_path, "-fdefault-integer-8 -fdefault-real-8", "header", buffer, datatype)
    assert ran and output.split() == ["right"] * 2


def test_a_count_that_allows_for_the_size_passes(tmp_path):
    ran, output = outcome(tmp_path, "", "module", "integer*8", "MPI_INTEGER", more="n = 8")
    assert ran and output.split() == ["right"] * 2
