/* What the tests of files share: a folder of their own to work in, and ways to look at a file without MPI. */
#pragma once

#include "check.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define SCRATCH (MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE)

static char folder[PATH_MAX];

/* From here on errors on files are fatal too. */
static inline void folder_enter(void)
{
    const char *temporary = getenv("TMPDIR");

    snprintf(folder, sizeof folder, "%s/godwit-files-XXXXXX", temporary ? temporary : "/tmp");
    CHECK(rank || mkdtemp(folder));
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, WORLD);
    CHECK(chdir(folder) == 0);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
}

/* It fails if anything was left there. */
static inline void folder_leave(void)
{
    CHECK(chdir("/") == 0);
    MPI_Barrier(WORLD);
    CHECK(rank || rmdir(folder) == 0);
}

static inline MPI_File file_opened(const char *name, int amode)
{
    MPI_File file;

    MPI_File_open(WORLD, name, amode, MPI_INFO_NULL, &file);
    return file;
}

static inline void file_hint(MPI_File file, const char *key, int number)
{
    char value[16];
    MPI_Info info;

    snprintf(value, sizeof value, "%d", number);
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
}

/* The file is ints, and this rank sees every one whose index is its rank, modulo `period`. */
static inline void view_cyclic(MPI_File file, int period)
{
    MPI_Datatype spaced;

    MPI_Type_create_resized(MPI_INT, 0, period * (MPI_Aint)sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int), MPI_INT, spaced, "native", MPI_INFO_NULL);
    MPI_Type_free(&spaced);
}

static inline int counted(const MPI_Status *status, MPI_Datatype type)
{
    int count;

    MPI_Get_count(status, type, &count);
    return count;
}

/* Collective. */
static inline void file_holds(const char *name, const void *wanted, size_t bytes)
{
    MPI_Barrier(WORLD);
    if (rank == 0) {
        char *found = malloc(bytes + 1);
        int descriptor = open(name, O_RDONLY);

        CHECK_EQUAL(read(descriptor, found, bytes + 1), bytes);
        CHECK(memcmp(found, wanted, bytes) == 0);
        close(descriptor);
        free(found);
    }
    MPI_Barrier(WORLD);
}
