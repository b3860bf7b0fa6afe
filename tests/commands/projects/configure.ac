AC_INIT([user], [1])
AX_PROG_CC_MPI([], [], [AC_MSG_ERROR([no MPI for C])])
AX_PROG_CXX_MPI([], [], [AC_MSG_ERROR([no MPI for C++])])
AX_PROG_FC_MPI([], [], [AC_MSG_ERROR([no MPI for Fortran])])
$CC hello.c -o in_c && $CXX hello.cc -o in_cxx && $FC hello.f90 -o in_fortran || exit
