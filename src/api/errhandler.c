/* Error handlers, and the raising of a body's error. */
#include "comm/errhandler.h"

#include "api/args.h"
#include "api/entry.h"
#include "api/language.h"
#include "boot/boot.h"

#include <stdlib.h>

/* Callbacks run between the body's failure and its raising, without the lock, so these belong to the thread. */
static _Thread_local struct comm *blamed;
static _Thread_local int user_code;

void api_blame(struct comm *comm)
{
    team_retain(&comm->team);
    if (blamed)
        team_release(&blamed->team);
    blamed = comm;
}

int api_user_error(int code)
{
    if (code == MPI_SUCCESS)
        return OK;

    const char *text = api_code_text(code);

    user_code = code;
    return FAIL(ERR_OF_USER, "a callback of the program returned the error code %d (%s). Look at that callback.", code,
                text && *text ? text : "no description");
}

#define CLASS_CODE(name) [ERR_##name] = MPI_ERR_##name,

int api_error_code(int error)
{
    static const uint8_t codes[ERROR_CLASS_END] = {ERROR_CLASSES(CLASS_CODE)};

    return error == ERR_OF_USER ? user_code : codes[error];
}

/* With no communicator the initial handler applies, which is fatal. Both fatal handlers end the whole job. */
static void invoke(struct comm *comm, int code, const char *call)
{
    const struct errhandler *handler = comm ? comm->errhandler : &errhandler_fatal;

    if (comm && handler->function) {
        MPI_Comm_errhandler_function *function = (MPI_Comm_errhandler_function *)handler->function;
        MPI_Comm handle = abi_comm_handle(comm->team.object.id);
        void *object = handler->fortran ? (void *)&(MPI_Fint){api_comm_toint(handle)} : &handle;

        lock_leave();
        function(object, &code);
        lock_enter();
    } else if (handler != &errhandler_return) {
        error_report("%s: %s", call, error_explanation());
        boot_abort(EXIT_FAILURE);
    }
}

int entry_raise(int error, const char *call, MPI_Comm handle)
{
    struct comm *named = blamed, *comm = NULL;

    /* A handler may call MPI, and fail in its turn. */
    blamed = NULL;
    if (error == ERR_NOT_OPEN) {
        error = api_phase == API_CLOSED ? FAIL(ERR_OTHER, "MPI has been finalized. Make this call before MPI_Finalize.")
                                        : FAIL(ERR_OTHER, "MPI is not initialized. Call MPI_Init first.");
    } else if (api_is_open()) {
        comm = arg_object(&comm_table, abi_comm_id(handle));
        comm = comm ? comm : named ? named : comm_self;
    }

    int code = api_error_code(error);

    invoke(comm, code, call);
    if (named)
        team_release(&named->team);
    lock_leave();
    return code;
}

static int arg_errhandler(MPI_Errhandler handle, struct errhandler **handler)
{
    *handler = arg_object(&errhandler_table, abi_errhandler_id(handle));
    return ARG_FOUND(*handler, ERR_ERRHANDLER, "error handler", handle, MPI_ERRHANDLER_NULL);
}

int api_comm_create_errhandler(MPI_Comm_errhandler_function *function, MPI_Errhandler *errhandler)
{
    if (!function)
        return FAIL(ERR_ARG, "the function is NULL. Pass one, or use a predefined handler.");
    TRY(arg_pointer(errhandler, "errhandler"));

    struct errhandler *handler = errhandler_new((void (*)(void))function);

    handler->fortran = language_take((uintptr_t)function) != LANGUAGE_C;
    *errhandler = abi_errhandler_handle(handler->object.id);
    return OK;
}

int api_comm_set_errhandler(MPI_Comm handle, MPI_Errhandler errhandler)
{
    struct comm *comm;
    struct errhandler *handler;

    TRY(arg_comm(handle, &comm));
    TRY(arg_errhandler(errhandler, &handler));
    errhandler_retain(handler);
    errhandler_release(comm->errhandler);
    comm->errhandler = handler;
    return OK;
}

/* Handles of predefined handlers are not counted: programs free them, or fail to, as they please. */
int api_comm_get_errhandler(MPI_Comm handle, MPI_Errhandler *errhandler)
{
    struct comm *comm;

    TRY(arg_comm(handle, &comm));
    TRY(arg_pointer(errhandler, "errhandler"));
    if (comm->errhandler->function)
        errhandler_retain(comm->errhandler)->object.handles++;
    *errhandler = abi_errhandler_handle(comm->errhandler->object.id);
    return OK;
}

int api_errhandler_free(MPI_Errhandler *errhandler)
{
    struct errhandler *handler;

    TRY(arg_pointer(errhandler, "errhandler"));
    TRY(arg_errhandler(*errhandler, &handler));
    if (handler->function) {
        handler->object.handles--;
        errhandler_release(handler);
    }
    *errhandler = MPI_ERRHANDLER_NULL;
    return OK;
}

int api_comm_call_errhandler(MPI_Comm handle, int errorcode)
{
    const char *text = api_code_text(errorcode);
    struct comm *comm;

    TRY(arg_comm(handle, &comm));
    error_explain("the program raised the error code %d (%s) on %s. To carry on after errors, set MPI_ERRORS_RETURN.",
                  errorcode, text && *text ? text : "no description", comm_label(comm));
    invoke(comm, errorcode, "MPI_Comm_call_errhandler");
    return OK;
}
