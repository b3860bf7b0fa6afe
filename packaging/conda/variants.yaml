# gfortran 8 to 14 read one another's modules, and 15 has a new format.
c_compiler_version: ["14"]
fortran_compiler_version: ["14"]
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
