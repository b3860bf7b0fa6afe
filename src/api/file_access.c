/* Reading and writing files. Each call is a direction, a place and a way of completing, and collective or not. */
#include "api/file.h"
#include "api/request.h"
#include "io/access.h"

/* A call as the user made it. */
struct asked {
    enum direction way;
    enum access_place place;
    bool collective;
    MPI_File fh;
    MPI_Offset offset;
    const void *buf;
    MPI_Count count;
    MPI_Datatype type;
};

enum { ALONE, TOGETHER };

/* A fault in the buffer goes into the call, since the other ranks of a collective may have none. */
static int arg_access(const struct asked *asked, struct file **file, struct access_call *call)
{
    TRY(arg_file(asked->fh, file));
    TRY(file_allows(*file, asked->way));
    if (asked->place == AT_OFFSET || asked->place == AT_POINTER)
        TRY(file_allows_seeking(*file));
    *call = (struct access_call){asked->way, asked->place, asked->collective, .offset = asked->offset};
    call->error = arg_buffer(asked->buf, asked->count, asked->type, &call->data);
    return OK;
}

static int run(const struct asked *asked, MPI_Status *status)
{
    struct file *file;
    struct access_call call;
    int64_t bytes = 0;
    int error = arg_access(asked, &file, &call);

    error = error ? error : access_run(file, &call, &bytes);
    status_export(&(struct status){ANY, ANY, .bytes = bytes}, status);
    return error;
}

static int start(const struct asked *asked, MPI_Request *handle)
{
    struct file *file;
    struct access_call call;
    struct request *request;

    *handle = MPI_REQUEST_NULL;
    TRY(arg_access(asked, &file, &call));
    TRY(access_start(file, &call, &request));
    *handle = request_handle(request);
    return OK;
}

static int split_kind(enum direction way, enum access_place place)
{
    return 2 * (int)place + (int)way;
}

static int split_begin(const struct asked *asked)
{
    struct file *file;
    struct access_call call;

    TRY(arg_access(asked, &file, &call));
    if (file->split)
        return FAIL(ERR_IO, "a split collective has begun on this file already. End that one first.");
    file->split_kind = split_kind(asked->way, asked->place);
    return access_start(file, &call, &file->split);
}

static int split_end(MPI_File fh, enum direction way, enum access_place place, MPI_Status *status)
{
    struct file *file;

    TRY(arg_file(fh, &file));

    struct request *request = file->split;

    if (!request || file->split_kind != split_kind(way, place))
        return FAIL(ERR_IO, "no such split collective has begun on this file. Make the matching _begin call first.");
    file->split = NULL;
    return request_complete(request, status);
}

/* Each defines the body that reads and the one that writes. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations */
#define NO_OFFSET(...)
#define WITH_OFFSET(...) __VA_ARGS__

#define BODY(name, way, place, collective, OFFSET, buffer, how, ...) \
    int name(MPI_File fh, OFFSET(MPI_Offset offset, ) buffer buf, MPI_Count count, MPI_Datatype type, ##__VA_ARGS__) \
    { \
        const struct asked asked = {way, place, collective, fh, OFFSET(offset, ).buf = buf, count, type}; \
        return how; \
    }

#define BODIES(reads, writes, place, collective, OFFSET, ...) \
    BODY(reads, READING, place, collective, OFFSET, void *, __VA_ARGS__) \
    BODY(writes, WRITING, place, collective, OFFSET, const void *, __VA_ARGS__)

#define BLOCKING(...) BODIES(__VA_ARGS__, run(&asked, status), MPI_Status *status)
#define NONBLOCKING(...) BODIES(__VA_ARGS__, start(&asked, request), MPI_Request *request)
#define BEGIN(...) BODIES(__VA_ARGS__, split_begin(&asked))

#define END_BODY(name, way, place, buffer) \
    int name(MPI_File fh, buffer buf, MPI_Status *status) \
    { \
        (void)buf; \
        return split_end(fh, way, place, status); \
    }

#define END(reads, writes, place) END_BODY(reads, READING, place, void *) END_BODY(writes, WRITING, place, const void *)
/* NOLINTEND(bugprone-macro-parentheses) */

BLOCKING(api_file_read, api_file_write, AT_POINTER, ALONE, NO_OFFSET)
BLOCKING(api_file_read_all, api_file_write_all, AT_POINTER, TOGETHER, NO_OFFSET)
BLOCKING(api_file_read_at, api_file_write_at, AT_OFFSET, ALONE, WITH_OFFSET)
BLOCKING(api_file_read_at_all, api_file_write_at_all, AT_OFFSET, TOGETHER, WITH_OFFSET)
BLOCKING(api_file_read_shared, api_file_write_shared, AT_SHARED, ALONE, NO_OFFSET)
BLOCKING(api_file_read_ordered, api_file_write_ordered, AT_SHARED_IN_ORDER, TOGETHER, NO_OFFSET)

NONBLOCKING(api_file_iread, api_file_iwrite, AT_POINTER, ALONE, NO_OFFSET)
NONBLOCKING(api_file_iread_all, api_file_iwrite_all, AT_POINTER, TOGETHER, NO_OFFSET)
NONBLOCKING(api_file_iread_at, api_file_iwrite_at, AT_OFFSET, ALONE, WITH_OFFSET)
NONBLOCKING(api_file_iread_at_all, api_file_iwrite_at_all, AT_OFFSET, TOGETHER, WITH_OFFSET)
NONBLOCKING(api_file_iread_shared, api_file_iwrite_shared, AT_SHARED, ALONE, NO_OFFSET)

BEGIN(api_file_read_all_begin, api_file_write_all_begin, AT_POINTER, TOGETHER, NO_OFFSET)
BEGIN(api_file_read_at_all_begin, api_file_write_at_all_begin, AT_OFFSET, TOGETHER, WITH_OFFSET)
BEGIN(api_file_read_ordered_begin, api_file_write_ordered_begin, AT_SHARED_IN_ORDER, TOGETHER, NO_OFFSET)

END(api_file_read_all_end, api_file_write_all_end, AT_POINTER)
END(api_file_read_at_all_end, api_file_write_at_all_end, AT_OFFSET)
END(api_file_read_ordered_end, api_file_write_ordered_end, AT_SHARED_IN_ORDER)
