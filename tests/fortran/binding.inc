! Lets one source be compiled for each binding. A program unit begins with USE_MPI.
#if defined(BINDING_f08)
#define USE_MPI use mpi_f08; implicit none
#define HANDLE(kind) type(kind)
#define NUMBER(handle) handle%MPI_VAL
#define A_STATUS(name) type(MPI_Status) :: name
#define STATUSES(name, count) type(MPI_Status) :: name(count)
#define FIELD(name, field) name%field
#define FIELD_OF(name, i, field) name(i)%field
#define USERS_BUFFER type(c_ptr), value
#define ADDRESS_OF(buffer) buffer
#else
#if defined(BINDING_module)
#define USE_MPI use mpi; implicit none
#else
#define USE_MPI use mpif_h; implicit none
#endif
#define HANDLE(kind) integer
#define NUMBER(handle) handle
#define A_STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES(name, count) integer :: name(MPI_STATUS_SIZE, count)
#define FIELD(name, field) name(field)
#define FIELD_OF(name, i, field) name(field, i)
#define USERS_BUFFER integer, target
#define ADDRESS_OF(buffer) c_loc(buffer)
#endif

#define CHECK(condition) if (.not. (condition)) call fail(__LINE__)

#if defined(BINDING_header)
module mpif_h
    implicit none
    include 'mpif.h'
end module
#endif

subroutine fail(line)
    integer, intent(in) :: line
    print '(a, i0)', 'check failed on line ', line
    error stop
end subroutine
