/* What the chapters on files share. */
#pragma once

#include "api/args.h"
#include "io/file.h"

static inline int arg_file(MPI_File handle, struct file **file)
{
    *file = arg_object(&file_table, abi_file_id(handle));
    return ARG_FOUND(*file, ERR_FILE, "file", handle, MPI_FILE_NULL);
}

/* Passes on a body's result, and has an error raised on the file's handler; with no file, on MPI_FILE_NULL's. */
int file_blame(const struct file *file, int error);

/* These refuse what the file's mode does not allow. */
int file_allows(const struct file *file, enum direction way);
int file_allows_seeking(const struct file *file);
