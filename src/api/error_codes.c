/* Error codes, classes and strings. Each predefined code is its own class; the user's follow MPI_ERR_LASTCODE. */
#include "api/args.h"
#include "base/memory.h"

struct added_code {
    int class;  /* the code itself, for a class */
    int codes;  /* how many others are in this class */
    char *text; /* NULL until one is added */
};

enum { FIRST_ADDED = MPI_ERR_LASTCODE + 1 };

static struct table added_codes;

#define MEANING(code, text) \
    case code: \
        return #code ": " text

static const char *predefined_text(int code)
{
    switch (code) {
        MEANING(MPI_SUCCESS, "no error");
        MEANING(MPI_ERR_BUFFER, "invalid buffer");
        MEANING(MPI_ERR_COUNT, "invalid count");
        MEANING(MPI_ERR_TYPE, "invalid datatype");
        MEANING(MPI_ERR_TAG, "invalid tag");
        MEANING(MPI_ERR_COMM, "invalid communicator");
        MEANING(MPI_ERR_RANK, "invalid rank");
        MEANING(MPI_ERR_REQUEST, "invalid request");
        MEANING(MPI_ERR_ROOT, "invalid root");
        MEANING(MPI_ERR_GROUP, "invalid group");
        MEANING(MPI_ERR_OP, "invalid reduction operator");
        MEANING(MPI_ERR_TOPOLOGY, "invalid topology");
        MEANING(MPI_ERR_DIMS, "invalid dimensions");
        MEANING(MPI_ERR_ARG, "invalid argument");
        MEANING(MPI_ERR_UNKNOWN, "unknown error");
        MEANING(MPI_ERR_TRUNCATE, "the message is longer than its buffer");
        MEANING(MPI_ERR_OTHER, "an error of no other class");
        MEANING(MPI_ERR_INTERN, "a fault inside the MPI library");
        MEANING(MPI_ERR_PENDING, "the request is still pending");
        MEANING(MPI_ERR_IN_STATUS, "the error codes are in the statuses");
        MEANING(MPI_ERR_ACCESS, "permission denied");
        MEANING(MPI_ERR_AMODE, "invalid file access mode");
        MEANING(MPI_ERR_ASSERT, "invalid assertion");
        MEANING(MPI_ERR_BAD_FILE, "invalid file name");
        MEANING(MPI_ERR_BASE, "invalid base address");
        MEANING(MPI_ERR_CONVERSION, "a data conversion function failed");
        MEANING(MPI_ERR_DISP, "invalid displacement");
        MEANING(MPI_ERR_DUP_DATAREP, "the data representation is already registered");
        MEANING(MPI_ERR_FILE_EXISTS, "the file exists");
        MEANING(MPI_ERR_FILE_IN_USE, "the file is in use");
        MEANING(MPI_ERR_FILE, "invalid file handle");
        MEANING(MPI_ERR_INFO_KEY, "invalid info key");
        MEANING(MPI_ERR_INFO_NOKEY, "the info key is not set");
        MEANING(MPI_ERR_INFO_VALUE, "invalid info value");
        MEANING(MPI_ERR_INFO, "invalid info object");
        MEANING(MPI_ERR_IO, "input or output failed");
        MEANING(MPI_ERR_KEYVAL, "invalid attribute key");
        MEANING(MPI_ERR_LOCKTYPE, "invalid lock type");
        MEANING(MPI_ERR_NAME, "no service has that name");
        MEANING(MPI_ERR_NO_MEM, "out of memory");
        MEANING(MPI_ERR_NOT_SAME, "the processes disagree on a collective call");
        MEANING(MPI_ERR_NO_SPACE, "no space left");
        MEANING(MPI_ERR_NO_SUCH_FILE, "no such file");
        MEANING(MPI_ERR_PORT, "invalid port name");
        MEANING(MPI_ERR_QUOTA, "quota exceeded");
        MEANING(MPI_ERR_READ_ONLY, "the file or file system is read-only");
        MEANING(MPI_ERR_RMA_ATTACH, "the memory cannot be attached");
        MEANING(MPI_ERR_RMA_CONFLICT, "conflicting accesses to a window");
        MEANING(MPI_ERR_RMA_RANGE, "the target lies outside the window");
        MEANING(MPI_ERR_RMA_SHARED, "the memory cannot be shared");
        MEANING(MPI_ERR_RMA_SYNC, "one-sided calls are wrongly synchronized");
        MEANING(MPI_ERR_SERVICE, "the service name is not published");
        MEANING(MPI_ERR_SIZE, "invalid size");
        MEANING(MPI_ERR_SPAWN, "processes could not be spawned");
        MEANING(MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation");
        MEANING(MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation");
        MEANING(MPI_ERR_WIN, "invalid window");
        MEANING(MPI_ERR_RMA_FLAVOR, "the window is of the wrong flavor");
        MEANING(MPI_ERR_PROC_ABORTED, "a peer process has aborted");
        MEANING(MPI_ERR_VALUE_TOO_LARGE, "the value is too large to store");
        MEANING(MPI_ERR_SESSION, "invalid session");
        MEANING(MPI_ERR_ERRHANDLER, "invalid error handler");
        MEANING(MPI_ERR_ABI, "an error that concerns the ABI");
        MEANING(MPI_T_ERR_CANNOT_INIT, "the tool interface cannot be initialized");
        MEANING(MPI_T_ERR_NOT_ACCESSIBLE, "not accessible now");
        MEANING(MPI_T_ERR_NOT_INITIALIZED, "the tool interface is not initialized");
        MEANING(MPI_T_ERR_NOT_SUPPORTED, "not supported");
        MEANING(MPI_T_ERR_MEMORY, "out of memory");
        MEANING(MPI_T_ERR_INVALID, "invalid use of the tool interface");
        MEANING(MPI_T_ERR_INVALID_INDEX, "invalid index");
        MEANING(MPI_T_ERR_INVALID_ITEM, "invalid item");
        MEANING(MPI_T_ERR_INVALID_SESSION, "invalid tool session");
        MEANING(MPI_T_ERR_INVALID_HANDLE, "invalid tool handle");
        MEANING(MPI_T_ERR_INVALID_NAME, "invalid name");
        MEANING(MPI_T_ERR_OUT_OF_HANDLES, "no more handles");
        MEANING(MPI_T_ERR_OUT_OF_SESSIONS, "no more tool sessions");
        MEANING(MPI_T_ERR_CVAR_SET_NOT_NOW, "the variable cannot be set now");
        MEANING(MPI_T_ERR_CVAR_SET_NEVER, "the variable can no longer be set");
        MEANING(MPI_T_ERR_PVAR_NO_WRITE, "the variable cannot be written or reset");
        MEANING(MPI_T_ERR_PVAR_NO_STARTSTOP, "the variable cannot be started or stopped");
        MEANING(MPI_T_ERR_PVAR_NO_ATOMIC, "the variable cannot be read and reset at once");
        MEANING(MPI_ERR_LASTCODE, "the last predefined error code");
    default:
        return NULL;
    }
}

static struct added_code *find_added(int code)
{
    return table_find(&added_codes, (uintptr_t)code - FIRST_ADDED);
}

static bool is_added_class(int code)
{
    const struct added_code *added = find_added(code);

    return added && added->class == code;
}

const char *api_code_text(int code)
{
    const struct added_code *added = find_added(code);

    return !added ? predefined_text(code) : added->text ? added->text : "";
}

int api_last_used_code(void)
{
    int code = MPI_ERR_LASTCODE + (int)added_codes.size;

    while (code >= FIRST_ADDED && !is_added_class(code))
        code--;
    return code;
}

static int arg_code(int code)
{
    return api_code_text(code) ? OK : FAIL(ERR_ARG, "%d is no error code. Pass one that an MPI call gave.", code);
}

static int arg_added(int code, struct added_code **added)
{
    *added = find_added(code);
    return *added ? OK : FAIL(ERR_ARG, "the program did not add the error code %d. Only its own can be changed.", code);
}

/* Only the program's own codes can change, so only they need the lock. Either result may be NULL. */
static int code_describe(int code, int *class, char *string, int *length)
{
    if (code >= FIRST_ADDED)
        lock_enter();

    const struct added_code *added = find_added(code);
    int error = arg_code(code);

    if (!error && class)
        *class = added ? added->class : code;
    if (!error && string)
        *length = api_copy_text(string, MPI_MAX_ERROR_STRING, api_code_text(code));
    if (code >= FIRST_ADDED)
        engine_unlock();
    return error;
}

int api_error_class(int errorcode, int *errorclass)
{
    return code_describe(errorcode, errorclass, NULL, NULL);
}

int api_error_string(int errorcode, char *string, int *resultlen)
{
    TRY(arg_pointer(string, "string"));
    return code_describe(errorcode, NULL, string, resultlen);
}

int api_add_error_class(int *errorclass)
{
    struct added_code *added = NEW(struct added_code);

    *errorclass = added->class = FIRST_ADDED + (int)table_add(&added_codes, added);
    return OK;
}

int api_add_error_code(int errorclass, int *errorcode)
{
    if (!is_added_class(errorclass) && !predefined_text(errorclass))
        return FAIL(ERR_ARG, "%d is no error class. Pass a predefined one, or use MPI_Add_error_class.", errorclass);

    struct added_code *added = NEW(struct added_code), *class = find_added(errorclass);

    added->class = errorclass;
    if (class)
        class->codes++;
    *errorcode = FIRST_ADDED + (int)table_add(&added_codes, added);
    return OK;
}

int api_add_error_string(int errorcode, const char *string)
{
    struct added_code *added;

    TRY(arg_added(errorcode, &added));
    TRY(arg_pointer(string, "string"));
    if (strlen(string) > MPI_MAX_ERROR_STRING)
        return FAIL(ERR_ARG, "the string is longer than MPI_MAX_ERROR_STRING (%d). Shorten it.", MPI_MAX_ERROR_STRING);
    free(added->text);
    added->text = memory_string(string);
    return OK;
}

static int remove_added(int code, bool as_class)
{
    struct added_code *added;

    TRY(arg_added(code, &added));
    if (is_added_class(code) != as_class)
        return FAIL(ERR_ARG, "%d is %s error class. Use MPI_Remove_error_%s.", code, as_class ? "no" : "an",
                    as_class ? "code" : "class");
    if (added->text || added->codes)
        return FAIL(ERR_ARG, "%d still has %s. Remove that first.", code, added->text ? "a string" : "an error code");
    if (!as_class && is_added_class(added->class))
        find_added(added->class)->codes--;
    table_remove(&added_codes, (uint32_t)(code - FIRST_ADDED));
    free(added);
    return OK;
}

int api_remove_error_class(int errorclass)
{
    return remove_added(errorclass, true);
}

int api_remove_error_code(int errorcode)
{
    return remove_added(errorcode, false);
}

int api_remove_error_string(int errorcode)
{
    struct added_code *added;

    TRY(arg_added(errorcode, &added));
    if (!added->text)
        return FAIL(ERR_ARG, "the error code %d has no string. Remove only one that was added.", errorcode);
    free(added->text);
    added->text = NULL;
    return OK;
}
