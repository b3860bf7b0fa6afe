# The libraries that mpiexec preloads. src/cmd/swap.c has the design, and learns from their names which library belongs
# to which ABI.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
add_library(stand_in_empty OBJECT empty.c)

# Stand-ins for the further arguments, which lead to the target godwit_NAME in lib/FOLDER/FILE through
# a link named libgodwit-NAME.so.
function(add_stand_ins abi name folder file)
    file(CREATE_LINK ${file} ${PROJECT_BINARY_DIR}/lib/${folder}/libgodwit-${name}.so SYMBOLIC)

    # The linker records a dependency by its soname, so it is shown a library that has the link's name as such.
    add_library(godwit-${name} SHARED $<TARGET_OBJECTS:stand_in_empty>)
    foreach(soname IN LISTS ARGN)
        set(target godwit-${abi}-${soname})
        add_library(${target} MODULE $<TARGET_OBJECTS:stand_in_empty>)
        target_link_libraries(${target} PRIVATE godwit-${name})
        target_link_options(${target} PRIVATE -nostdlib LINKER:--no-as-needed,-soname,${soname})
        set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX ""
            LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/godwit/preload
            BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../../${folder}")
        add_dependencies(godwit_${name} ${target})
    endforeach()
endfunction()

add_stand_ins(standard standard . libmpi_abi.so.1 libmpi_abi.so.1)

# In turn the names of MPICH and Intel MPI, of Debian's MPICH and of MVAPICH. Their C++ wrappers link the library of the
# C++ bindings into programs that use none of them.
add_stand_ins(mpich mpich godwit/mpich libmpi.so.12
    libmpi.so.12 libmpicxx.so.12 libmpich.so.12 libmpichcxx.so.12 libmpi.so.0 libmpicxx.so.0)
add_stand_ins(mpich mpich_fortran godwit/mpich libmpifort.so.12 libmpifort.so.12 libmpichfort.so.12 libmpifort.so.0)

# Some builds link Open MPI's inner libraries too.
add_stand_ins(openmpi openmpi godwit/openmpi libmpi.so.40
    libmpi.so.40 libmpi_cxx.so.40 libopen-rte.so.40 libopen-pal.so.40 libopen-pal.so.80)
add_stand_ins(openmpi openmpi_fortran godwit/openmpi libmpi_mpifh.so.40
    libmpi_mpifh.so.40 libmpi_usempi_ignore_tkr.so.40 libmpi_usempif08.so.40
    libmpi_mpifh-gfortran.so.40 libmpi_usempi_ignore_tkr-gfortran.so.40 libmpi_usempif08-gfortran.so.40) # Debian has both
