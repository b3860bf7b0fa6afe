! Windows, files, sessions and partitioned messages, each with the conversions that only it has.
! run: 2
! bindings: header module f08
#include "binding.inc"

module procedures
    use, intrinsic :: iso_c_binding
    USE_MPI
    integer :: raised_on = 0
contains
    subroutine note_window(win, code)
        HANDLE(MPI_Win) :: win
        integer :: code

        raised_on = NUMBER(win)
    end subroutine

    subroutine note_file(file, code)
        HANDLE(MPI_File) :: file
        integer :: code

        raised_on = NUMBER(file)
    end subroutine

    subroutine note_deletion(win, keyval, value, state, e)
        HANDLE(MPI_Win) :: win
        integer :: keyval, e
        integer(MPI_ADDRESS_KIND) :: value, state

        raised_on = NUMBER(win) + int(value)
        e = MPI_SUCCESS
    end subroutine

    subroutine write_shifted(userbuf, datatype, count, filebuf, position, state, e)
        USERS_BUFFER :: userbuf, filebuf
        HANDLE(MPI_Datatype) :: datatype
        integer :: count, e
        integer(MPI_OFFSET_KIND) :: position
        integer(MPI_ADDRESS_KIND) :: state
        integer, pointer :: from(:), to(:)

        call c_f_pointer(ADDRESS_OF(userbuf), from, [position + count])
        call c_f_pointer(ADDRESS_OF(filebuf), to, [count])
        to = from(position + 1:) + int(state)
        e = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
    end subroutine

    subroutine native_extent(datatype, extent, state, e)
        HANDLE(MPI_Datatype) :: datatype
        integer(MPI_ADDRESS_KIND) :: extent, state, lower
        integer :: e

        call MPI_Type_get_extent(datatype, lower, extent, e)
    end subroutine
end module

program objects
    use procedures
    implicit none
    integer :: rank, e

    call MPI_Init(e)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    call windows
    call files
    call sessions
    call partitions
    call MPI_Finalize(e)
contains
    subroutine windows
        HANDLE(MPI_Win) :: win
        HANDLE(MPI_Errhandler) :: handler
        type(c_ptr) :: base
        integer, pointer, volatile :: numbers(:)
        integer(MPI_ADDRESS_KIND) :: values(3), address
        integer :: key, number
        logical :: flag

        call MPI_Win_allocate(8_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, win, e)
        call c_f_pointer(base, numbers, [2])
        call MPI_Win_fence(0, win, e)
        call MPI_Put(rank, 1, MPI_INTEGER, 1 - rank, 1_8, 1, MPI_INTEGER, win, e)
        call MPI_Win_fence(0, win, e)
        CHECK(numbers(2) == 1 - rank)

        call MPI_Get_address(numbers(1), address, e)
        call MPI_Win_get_attr(win, MPI_WIN_BASE, values(1), flag, e)
        call MPI_Win_get_attr(win, MPI_WIN_SIZE, values(2), flag, e)
        call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, values(3), flag, e)
        CHECK(all(values == [address, 8_8, 4_8]))

        number = NUMBER(win)
        call MPI_Win_create_errhandler(note_window, handler, e)
        call MPI_Win_set_errhandler(win, handler, e)
        call MPI_Errhandler_free(handler, e)
        call MPI_Win_call_errhandler(win, MPI_ERR_OTHER, e)
        CHECK(raised_on == number)
        call MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, note_deletion, key, 0_8, e)
        call MPI_Win_set_attr(win, key, 3_8, e)
        call MPI_Win_free_keyval(key, e)
        call MPI_Win_free(win, e)
        CHECK(raised_on == number + 3 .and. win == MPI_WIN_NULL)
    end subroutine

    subroutine files
        HANDLE(MPI_File) :: file
        HANDLE(MPI_Errhandler) :: handler
        HANDLE(MPI_Datatype) :: etype, filetype
        character(MPI_MAX_DATAREP_STRING) :: name
        integer(MPI_OFFSET_KIND) :: displacement
        integer :: got(2), process

        process = getpid()
        write (name, '(a, i0)') 'objects.', process
        call MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
                           MPI_INFO_NULL, file, e)
        call MPI_File_create_errhandler(note_file, handler, e)
        call MPI_File_set_errhandler(file, handler, e)
        call MPI_Errhandler_free(handler, e)
        call MPI_File_set_size(file, -1_8, e)
        CHECK(e /= MPI_SUCCESS .and. raised_on == NUMBER(file))

        call MPI_Register_datarep('shifted ', MPI_CONVERSION_FN_NULL, write_shifted, native_extent, 100_8, e)
        call MPI_File_set_view(file, 2_8**33, MPI_INTEGER, MPI_INTEGER, 'shifted', MPI_INFO_NULL, e)
        call MPI_File_get_view(file, displacement, etype, filetype, name, e)
        CHECK(displacement == 2_8**33 .and. etype == MPI_INTEGER .and. name == 'shifted')
        call MPI_File_set_view(file, 0_8, MPI_INTEGER, MPI_INTEGER, name, MPI_INFO_NULL, e)
        call MPI_File_write_at(file, 1_8, [1, 2], 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)
        call MPI_File_read_at(file, 1_8, got, 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)
        CHECK(all(got == [101, 102]))
        call MPI_File_close(file, e)
        CHECK(file == MPI_FILE_NULL)
    end subroutine

    subroutine sessions
        HANDLE(MPI_Session) :: session
        character(MPI_MAX_PSET_NAME_LEN) :: name
        integer :: length

        call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, session, e)
        length = len(name)
        call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, length, name, e)
        CHECK(name(:6) == 'mpi://' .and. length == len_trim(name))
        call MPI_Session_finalize(session, e)
        CHECK(session == MPI_SESSION_NULL)
    end subroutine

    subroutine partitions
        HANDLE(MPI_Request) :: request
        integer, volatile :: numbers(2)

        numbers = rank
        if (rank == 1) call MPI_Psend_init(numbers, 2, 1_8, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, request, e)
        if (rank == 0) call MPI_Precv_init(numbers, 2, 1_8, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, request, e)
        call MPI_Start(request, e)
        if (rank == 1) call MPI_Pready_list(2, [1, 0], request, e)
        call MPI_Wait(request, MPI_STATUS_IGNORE, e)
        call MPI_Request_free(request, e)
        CHECK(all(numbers == 1))
    end subroutine
end program
