! Binds what a program built for MPICH or Open MPI does, with that MPI's constants.
#include "binding.inc"

#ifdef ABI_mpich
#define SIZEOF_DOUBLES "__mpi_sizeofs_MOD_mpi_sizeof_r8v"
#define COMMS_EQUAL "__mpi_constants_MOD_commeq"
#define F08_WORLD "__mpi_f08_compile_constants_MOD_mpi_comm_world"
#else
#define SIZEOF_DOUBLES "mpi_sizeof_real64_r1_"
#define COMMS_EQUAL "__mpi_types_MOD_ompi_comm_op_eq"
#define F08_WORLD "ompi_f08_mpi_comm_world"
#endif

module their_mpi
    implicit none
#include "theirs.inc"
    integer :: seen = -1

    interface
        ! A variable, which a declaration as one would define.
        subroutine f08_world() bind(c, name=F08_WORLD)
        end subroutine
        subroutine MPI_Irecv_f08ts(buf, count, datatype, source, tag, comm, request, e)
            type(*), asynchronous :: buf(..)
            integer :: count, datatype, source, tag, comm, request, e
        end subroutine
        subroutine sizeof_doubles(x, size, e) bind(c, name=SIZEOF_DOUBLES)
            integer :: x, size, e
        end subroutine
        integer function comms_equal(left, right) bind(c, name=COMMS_EQUAL)
            integer :: left, right
        end function
    end interface
contains
    subroutine note_datatype(in, inout, count, datatype)
        integer :: in, inout, count, datatype

        seen = datatype
    end subroutine

    subroutine note_comm(comm, code)
        integer :: comm, code

        seen = comm
    end subroutine
end module

program foreign
    use their_mpi
    implicit none
    integer :: status(STATUS_SIZE), total, handle, e
    integer(8) :: value
    logical :: flag

    call MPI_Init_f08(e)
    total = 2
    call MPI_Allreduce(IN_PLACE, total, 1, ONE_INTEGER, SUM, WORLD, e)
    CHECK(total == 2)
    call MPI_Isend(5, 1, ONE_INTEGER, 0, 9, WORLD, handle, e)
    call MPI_Recv(total, 1, ONE_INTEGER, 0, 9, WORLD, status, e)
    call MPI_Wait(handle, STATUS_IGNORE, e)
    CHECK(total == 5 .and. status(TAG) == 9 .and. handle == REQUEST_NULL .and. all(STATUS_IGNORE == 0))
    call MPI_Comm_get_attr(WORLD, TAG_UB, value, flag, e)
    CHECK(flag .and. value >= 32767 .and. value <= huge(0))

    call MPI_Op_create(note_datatype, .true., handle, e)
    call MPI_Reduce_local(1, total, 1, ONE_INTEGER, handle, e)
    CHECK(seen == ONE_INTEGER)
    call MPI_Op_free(handle, e)
    call MPI_Comm_create_errhandler(note_comm, handle, e)
    call MPI_Comm_set_errhandler(WORLD, handle, e)
    call MPI_Comm_call_errhandler(WORLD, 1, e)
    CHECK(seen == WORLD)

    call sizeof_doubles(seen, total, e)
    CHECK(total == 8)
    CHECK(comms_equal(WORLD, seen) == 1)

    call MPI_Comm_size_f08(f08_world, total, e)
    CHECK(total == 1)
#ifdef ABI_mpich
    block
        integer, asynchronous :: grid(2, 2)
        grid = 0
        call MPI_Irecv_f08ts(grid(2, :), 2, ONE_INTEGER, 0, 9, WORLD, handle, e)
        call MPI_Send([7, 8], 2, ONE_INTEGER, 0, 9, WORLD, e)
        call MPI_Wait(handle, STATUS_IGNORE, e)
        CHECK(all(grid(1, :) == 0) .and. all(grid(2, :) == [7, 8]))
    end block
#endif
    call MPI_Finalize(e)
end program
