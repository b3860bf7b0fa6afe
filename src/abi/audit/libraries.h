/* Every soname that Godwit answers to, and which of its files does. The build makes a link of each name too. */
#pragma once

#include "base/compiler.h"

struct library {
    const char *soname, *abi;
    const char *file; /* from the prefix */
    enum {
        LIBRARY_MAIN,     /* the C functions */
        LIBRARY_BINDINGS, /* for C++ or Fortran */
        LIBRARY_INNER,    /* no part of MPI: some programs link it, and that MPI's own commands need the real one */
    } role;
};

#define STANDARD_C "standard", "/lib/libmpi_abi.so.1"
#define STANDARD_FORTRAN "standard", "/lib/libgodwit-fortran.so.1"
#define MPICH_C "mpich", "/lib/godwit/mpich/libmpi.so.12"
#define MPICH_FORTRAN "mpich", "/lib/godwit/mpich/libmpifort.so.12"
#define OPENMPI_C "openmpi", "/lib/godwit/openmpi/libmpi.so.40"
#define OPENMPI_FORTRAN "openmpi", "/lib/godwit/openmpi/libmpi_mpifh.so.40"

/* An unversioned name that leads to no file gets the first row that begins with it. So MPICH's come before Open MPI's,
 * since programs that probe a library know MPICH's ABI best.
 * The C++ wrappers link the library of the C++ bindings into programs that use none of them. */
static const struct library libraries[] = {
    {"libmpi_abi.so.1", STANDARD_C, LIBRARY_MAIN},
    {"libgodwit-fortran.so.1", STANDARD_FORTRAN, LIBRARY_BINDINGS},

    /* MPICH and Intel MPI */
    {"libmpi.so.12", MPICH_C, LIBRARY_MAIN},
    {"libmpicxx.so.12", MPICH_C, LIBRARY_BINDINGS},
    {"libmpifort.so.12", MPICH_FORTRAN, LIBRARY_BINDINGS},

    /* Debian's MPICH */
    {"libmpich.so.12", MPICH_C, LIBRARY_MAIN},
    {"libmpichcxx.so.12", MPICH_C, LIBRARY_BINDINGS},
    {"libmpichfort.so.12", MPICH_FORTRAN, LIBRARY_BINDINGS},

    /* MVAPICH */
    {"libmpi.so.0", MPICH_C, LIBRARY_MAIN},
    {"libmpicxx.so.0", MPICH_C, LIBRARY_BINDINGS},
    {"libmpifort.so.0", MPICH_FORTRAN, LIBRARY_BINDINGS},

    /* Open MPI */
    {"libmpi.so.40", OPENMPI_C, LIBRARY_MAIN},
    {"libmpi_cxx.so.40", OPENMPI_C, LIBRARY_BINDINGS},
    {"libmpi_mpifh.so.40", OPENMPI_FORTRAN, LIBRARY_BINDINGS},
    {"libmpi_usempi_ignore_tkr.so.40", OPENMPI_FORTRAN, LIBRARY_BINDINGS},
    {"libmpi_usempif08.so.40", OPENMPI_FORTRAN, LIBRARY_BINDINGS},
    {"libopen-rte.so.40", OPENMPI_C, LIBRARY_INNER},
    {"libopen-pal.so.40", OPENMPI_C, LIBRARY_INNER},
    {"libopen-pal.so.80", OPENMPI_C, LIBRARY_INNER},

    /* Debian's Open MPI has these too. */
    {"libmpi_mpifh-gfortran.so.40", OPENMPI_FORTRAN, LIBRARY_BINDINGS},
    {"libmpi_usempi_ignore_tkr-gfortran.so.40", OPENMPI_FORTRAN, LIBRARY_BINDINGS},
    {"libmpi_usempif08-gfortran.so.40", OPENMPI_FORTRAN, LIBRARY_BINDINGS},
};
