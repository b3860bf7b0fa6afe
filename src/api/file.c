/* Files: opening and closing, their properties, and their error handlers. */
#include "api/file.h"

#include "api/entry.h"
#include "api/errhandler.h"

/* MPI_FILE_NULL's, which each file starts with. */
static struct errhandler *null_handler;

static struct errhandler **handler_of(const struct file *file)
{
    if (!null_handler)
        null_handler = errhandler_retain(&errhandler_return);
    return file ? (struct errhandler **)&file->errhandler : &null_handler;
}

static struct culprit culprit_of(const struct file *file)
{
    MPI_File handle = file ? abi_file_handle(file->object.id) : MPI_FILE_NULL;

    return CULPRIT(file, handle);
}

int file_blame(const struct file *file, int error)
{
    return errhandler_blame(*handler_of(file), culprit_of(file), error);
}

void entry_blame_file(MPI_File handle, int error)
{
    if (error != ERR_NOT_OPEN)
        file_blame(arg_object(&file_table, abi_file_id(handle)), error);
}

int file_allows(const struct file *file, enum direction way)
{
    if (way == WRITING && !(file->mode & FILE_WRITE))
        return FAIL(ERR_READ_ONLY, "\"%s\" was opened with MPI_MODE_RDONLY. Open it with MPI_MODE_RDWR.", file->name);
    if (way == READING && !(file->mode & FILE_READ))
        return FAIL(ERR_ACCESS, "\"%s\" was opened with MPI_MODE_WRONLY. Open it with MPI_MODE_RDWR.", file->name);
    return OK;
}

int file_allows_seeking(const struct file *file)
{
    if (file->mode & FILE_SEQUENTIAL)
        return FAIL(ERR_UNSUPPORTED_OPERATION,
                    "\"%s\" was opened with MPI_MODE_SEQUENTIAL. Leave that out, or use the shared and ordered calls.",
                    file->name);
    return OK;
}

static const struct {
    int amode;
    unsigned mode;
} options[] = {
    {MPI_MODE_CREATE, FILE_CREATE},         {MPI_MODE_EXCL, FILE_EXCLUSIVE},
    {MPI_MODE_APPEND, FILE_APPEND},         {MPI_MODE_DELETE_ON_CLOSE, FILE_DELETE_ON_CLOSE},
    {MPI_MODE_SEQUENTIAL, FILE_SEQUENTIAL}, {MPI_MODE_UNIQUE_OPEN, FILE_UNIQUE},
};

static int arg_mode(int amode, unsigned *mode)
{
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        *mode |= amode & options[i].amode ? options[i].mode : 0;
        amode &= ~options[i].amode;
    }
    if (amode != MPI_MODE_RDONLY && amode != MPI_MODE_WRONLY && amode != MPI_MODE_RDWR)
        return FAIL(ERR_AMODE, "the mode is not valid. Give exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and "
                               "MPI_MODE_RDWR, and no bit that is not a file's.");
    if (amode == MPI_MODE_RDONLY && *mode & (FILE_CREATE | FILE_EXCLUSIVE))
        return FAIL(ERR_AMODE, "MPI_MODE_RDONLY cannot create a file. Leave out MPI_MODE_CREATE and MPI_MODE_EXCL.");
    if (amode == MPI_MODE_RDWR && *mode & FILE_SEQUENTIAL)
        return FAIL(ERR_AMODE, "a sequential file is either read or written. Use MPI_MODE_RDONLY or MPI_MODE_WRONLY.");
    *mode |= (amode == MPI_MODE_WRONLY ? 0 : FILE_READ) | (amode == MPI_MODE_RDONLY ? 0 : FILE_WRITE);
    return OK;
}

static int arg_named(const char *filename, MPI_Info handle, struct info **info)
{
    TRY(arg_info(handle, info));
    if (!filename || !*filename)
        return FAIL(ERR_BAD_FILE, "the file name is NULL or empty. Give a path.");
    return OK;
}

int api_file_open(MPI_Comm handle, const char *filename, int amode, MPI_Info hints, MPI_File *fh)
{
    struct comm *comm;
    struct info *info;
    struct file *file;
    unsigned mode = 0;

    if (fh)
        *fh = MPI_FILE_NULL;
    TRY(arg_comm(handle, &comm));
    TRY(arg_intra(comm));

    int error = arg_named(filename, hints, &info);

    error = error ? error : arg_mode(amode, &mode);
    error = error ? error : arg_pointer(fh, "fh");
    TRY(file_open(comm, error, filename, mode, info, *handler_of(NULL), &file));
    if (fh)
        *fh = abi_file_handle(file->object.id);
    return OK;
}

int api_file_close(MPI_File *fh)
{
    struct file *file;

    TRY(file_blame(NULL, arg_pointer(fh, "fh")));
    TRY(file_blame(NULL, arg_file(*fh, &file)));

    int error = file_blame(file, file_close(file));

    file_release(file);
    *fh = MPI_FILE_NULL;
    return error;
}

int api_file_delete(const char *filename, MPI_Info hints)
{
    struct info *info;

    TRY(arg_named(filename, hints, &info));
    return file_delete(filename);
}

static int resize(struct file *file, MPI_Offset size, bool reserve)
{
    TRY(file_allows(file, WRITING));
    TRY(file_allows_seeking(file));

    int error = size < 0 ? FAIL(ERR_ARG, "the size %lld is negative. Pass 0 or more.", (long long)size) : OK;

    return file_resize(file, error, size, reserve);
}

int api_file_set_size(struct file *file, MPI_Offset size)
{
    return resize(file, size, false);
}

int api_file_preallocate(struct file *file, MPI_Offset size)
{
    return resize(file, size, true);
}

int api_file_get_size(struct file *file, MPI_Offset *size)
{
    int64_t found;

    TRY(file_size(file, &found));
    *size = found;
    return OK;
}

int api_file_get_group(struct file *file, MPI_Group *group)
{
    *group = group_handle(group_retain(file->comm->local));
    return OK;
}

int api_file_get_amode(struct file *file, int *amode)
{
    *amode = !(file->mode & FILE_WRITE) ? MPI_MODE_RDONLY : file->mode & FILE_READ ? MPI_MODE_RDWR : MPI_MODE_WRONLY;
    for (size_t i = 0; i < COUNT_OF(options); i++)
        *amode |= file->mode & options[i].mode ? options[i].amode : 0;
    return OK;
}

int api_file_set_info(struct file *file, MPI_Info hints)
{
    struct info *info;

    int error = arg_info(hints, &info);

    file_set_hints(file, info);
    return error;
}

int api_file_get_info(struct file *file, MPI_Info *info_used)
{
    struct info *info = info_give(NULL, info_used);

    if (strlen(file->name) < MPI_MAX_INFO_VAL)
        info_set(info, "filename", file->name);
    file_describe(file, info);
    info_set(info, "mpi_memory_alloc_kinds", MEMORY_KINDS);
    return OK;
}

int api_file_set_atomicity(struct file *file, int flag)
{
    return file_set_atomic(file, flag);
}

int api_file_get_atomicity(struct file *file, int *flag)
{
    *flag = file->atomic;
    return OK;
}

int api_file_sync(struct file *file)
{
    return file_sync(file);
}

/* MPI_FILE_NULL gives NULL. */
static int arg_file_or_null(MPI_File fh, struct file **file)
{
    *file = NULL;
    return fh == MPI_FILE_NULL ? OK : arg_file(fh, file);
}

int api_file_create_errhandler(MPI_File_errhandler_function *function, MPI_Errhandler *errhandler)
{
    return errhandler_create(HANDLE_FILE, (void (*)(void))function, errhandler);
}

int api_file_set_errhandler(MPI_File fh, MPI_Errhandler errhandler)
{
    struct file *file;

    TRY(arg_file_or_null(fh, &file));
    return errhandler_set(HANDLE_FILE, handler_of(file), errhandler);
}

int api_file_get_errhandler(MPI_File fh, MPI_Errhandler *errhandler)
{
    struct file *file;

    TRY(arg_file_or_null(fh, &file));
    return errhandler_get(*handler_of(file), errhandler);
}

int api_file_call_errhandler(MPI_File fh, int errorcode)
{
    struct file *file;

    TRY(arg_file_or_null(fh, &file));
    errhandler_call(*handler_of(file), culprit_of(file), errorcode, file ? file->name : "MPI_FILE_NULL",
                    "MPI_File_call_errhandler");
    return OK;
}
