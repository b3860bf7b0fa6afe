project('user', 'c', 'cpp', 'fortran')
executable('in_c', 'hello.c', dependencies: dependency('mpi', language: 'c'))
executable('in_cxx', 'hello.cc', dependencies: dependency('mpi', language: 'cpp'))
executable('in_fortran', 'hello.f90', dependencies: dependency('mpi', language: 'fortran'))
