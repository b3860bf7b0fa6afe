/* Views, file pointers and data representations. */
#include "api/datatype.h"
#include "api/file.h"
#include "base/memory.h"
#include "datatype/recipe.h"
#include "datatype/section.h"
#include "io/pointer.h"

#include <limits.h>

struct user_datarep {
    struct datarep rep;
    void (*convert[2])(void);
    MPI_Datarep_extent_function *extent;
    void *extra_state;
    bool large;
    char name[MPI_MAX_DATAREP_STRING];
};

static int user_measure(const struct datarep *rep, struct datatype *basic, int64_t *bytes)
{
    const struct user_datarep *user = (const struct user_datarep *)rep;
    MPI_Aint extent = 0;

    engine_unlock();

    int code = user->extent(abi_datatype_handle(basic->object.id), &extent, user->extra_state);

    lock_enter();
    if (code != MPI_SUCCESS || extent < 1 || extent > INT_MAX)
        return FAIL(ERR_CONVERSION, "the extent function of \"%s\" returned %d, with extent %ld for %s. Look at it.",
                    rep->name, code, (long)extent, datatype_name(basic));
    *bytes = extent;
    return OK;
}

static int user_convert(const struct datarep *rep, enum direction way, struct buffer data, int64_t first, int64_t count,
                        char *stored);

/* No constructor describes a type that is laid over a Fortran section, so the user's function gets a copy. */
static int section_convert(const struct datarep *rep, enum direction way, struct buffer section, int64_t first,
                           int64_t count, char *stored)
{
    const struct datatype *whole = datatype_unlaid(section.type);
    struct buffer copy = {memory_resize(NULL, whole->true_lb + whole->true_extent, 1), whole->recipe->numbers[0],
                          whole->recipe->types[0]};

    buffer_copy(copy, section, buffer_bytes(section));

    int error = user_convert(rep, way, copy, first, count, stored);

    if (way == READING)
        buffer_copy(section, copy, buffer_bytes(section));
    free(copy.base);
    return error;
}

static int user_convert(const struct datarep *rep, enum direction way, struct buffer data, int64_t first, int64_t count,
                        char *stored)
{
    if (data.type->laid)
        return section_convert(rep, way, data, first, count, stored);

    const struct user_datarep *user = (const struct user_datarep *)rep;
    MPI_Datatype type = type_handle_new(data.type);
    int code;

    engine_unlock();
    if (user->large)
        code = ((MPI_Datarep_conversion_function_c *)user->convert[way])(data.base, type, count, stored, first,
                                                                         user->extra_state);
    else
        code = ((MPI_Datarep_conversion_function *)user->convert[way])(data.base, type, (int)count, stored, first,
                                                                       user->extra_state);
    lock_enter();
    type_handle_free(data.type);
    if (code != MPI_SUCCESS)
        return FAIL(ERR_CONVERSION, "a conversion function of \"%s\" returned %d. Look at it.", rep->name, code);
    return OK;
}

int api_register_datarep(const char *datarep, void (*read_fn)(void), void (*write_fn)(void),
                         MPI_Datarep_extent_function *extent_fn, void *extra_state, bool large)
{
    if (!datarep || !*datarep || strlen(datarep) >= MPI_MAX_DATAREP_STRING)
        return FAIL(ERR_ARG, "the name is NULL, empty or too long. Use 1 to %d characters.",
                    MPI_MAX_DATAREP_STRING - 1);
    if (datarep_find(datarep))
        return FAIL(ERR_DUP_DATAREP, "the data representation \"%s\" exists already. Choose another name.", datarep);
    if (!extent_fn)
        return FAIL(ERR_ARG, "the extent function is NULL. Pass one.");

    struct user_datarep *user = NEW(struct user_datarep);

    *user = (struct user_datarep){
        .rep = {user->name,
                user_measure,
                {[READING] = read_fn ? user_convert : NULL, [WRITING] = write_fn ? user_convert : NULL},
                .most = large ? INT64_MAX : INT_MAX,
                .of_user = true},
        .convert = {[READING] = read_fn, [WRITING] = write_fn},
        .extent = extent_fn,
        .extra_state = extra_state,
        .large = large,
    };
    api_copy_text(user->name, sizeof user->name, datarep);
    datarep_register(&user->rep);
    return OK;
}

static int arg_view(const struct file *file, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
                    const char *datarep, struct view *view)
{
    struct datatype *unit, *tile;

    if (disp == MPI_DISPLACEMENT_CURRENT ? !(file->mode & FILE_SEQUENTIAL) : disp < 0)
        return FAIL(ERR_ARG,
                    "the displacement %lld is negative. Pass 0 or more; MPI_DISPLACEMENT_CURRENT needs "
                    "MPI_MODE_SEQUENTIAL.",
                    (long long)disp);
    TRY(arg_committed(etype, &unit));
    TRY(arg_committed(filetype, &tile));
    TRY(arg_pointer(datarep, "datarep"));

    /* Fortran programs often write it in capitals. */
    struct datarep *rep = datarep_find(strcmp(datarep, "NATIVE") ? datarep : "native");

    if (!rep)
        return FAIL(ERR_UNSUPPORTED_DATAREP,
                    "the data representation \"%s\" is unknown. Use \"native\", \"internal\" or \"external32\", or "
                    "call MPI_Register_datarep.",
                    datarep);
    return view_init(view, disp, unit, tile, rep, file->mode & FILE_WRITE);
}

int api_file_set_view(struct file *file, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
                      const char *datarep, MPI_Info hints)
{
    struct info *info;
    struct view view;

    int error = arg_info(hints, &info);

    TRY(file_set_view(file, error ? error : arg_view(file, disp, etype, filetype, datarep, &view), &view));
    file_set_hints(file, info);
    return OK;
}

int api_file_get_view(struct file *file, MPI_Offset *disp, MPI_Datatype *etype, MPI_Datatype *filetype, char *datarep)
{
    TRY(arg_pointer(datarep, "datarep"));
    *disp = file->view.displacement;
    *etype = type_handle_new(file->view.etype);
    *filetype = type_handle_new(file->view.filetype);
    api_copy_text(datarep, MPI_MAX_DATAREP_STRING, file->view.rep->name);
    return OK;
}

int api_file_get_type_extent(struct file *file, struct datatype *type, MPI_Count *extent)
{
    struct datatype *stored;

    TRY(datarep_type(file->view.rep, type, &stored));
    *extent = stored->extent;
    datatype_release(stored);
    return OK;
}

int api_file_get_byte_offset(struct file *file, MPI_Offset offset, MPI_Offset *disp)
{
    int64_t position;

    TRY(view_position(&file->view, offset, 0, &position));
    *disp = view_offset(&file->view, position);
    return OK;
}

/* Leaves the pointer as it is if it fails. */
static int seek(struct file *file, MPI_Offset offset, int whence, int64_t *pointer)
{
    int64_t from = whence == MPI_SEEK_CUR ? *pointer : 0, position;

    if (whence == MPI_SEEK_END) {
        TRY(file_size(file, &from));
        from = view_index(&file->view, from);
    } else if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR) {
        return FAIL(ERR_ARG, "whence is %d. Pass MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END.", whence);
    }
    if (__builtin_add_overflow(from, offset, &from))
        from = INT64_MAX;
    TRY(view_position(&file->view, from, 0, &position));
    *pointer = from;
    return OK;
}

int api_file_seek(struct file *file, MPI_Offset offset, int whence)
{
    TRY(file_allows_seeking(file));
    return seek(file, offset, whence, &file->pointer);
}

int api_file_seek_shared(struct file *file, MPI_Offset offset, int whence)
{
    TRY(file_allows_seeking(file));
    TRY(file_agree(file, OK, offset));

    int64_t *pointer = pointer_kept(file);

    return file_agree(file, pointer ? seek(file, offset, whence, pointer) : OK, whence);
}

int api_file_get_position(struct file *file, MPI_Offset *offset)
{
    TRY(file_allows_seeking(file));
    *offset = file->pointer;
    return OK;
}

int api_file_get_position_shared(struct file *file, MPI_Offset *offset)
{
    TRY(file_allows_seeking(file));
    *offset = pointer_get(file);
    return OK;
}
