/* Error handlers, and the raising of a body's error. */
#include "api/errhandler.h"

#include "api/args.h"
#include "api/entry.h"
#include "api/language.h"
#include "boot/boot.h"

#include <stdlib.h>

/* Callbacks run between the body's failure and its raising, without the lock, so these belong to the thread. */
static _Thread_local struct blame {
    struct comm *comm;
    struct errhandler *handler;
    struct culprit culprit;
} blamed;
static _Thread_local int user_code;

/* Before MPI 4.0 an error of no object went to MPI_COMM_WORLD. Programs of that time set a handler only there, so that
 * one still serves until MPI_COMM_SELF is given its own. */
static bool self_has_handler;

void api_blame(struct comm *comm)
{
    team_retain(&comm->team);
    if (blamed.comm)
        team_release(&blamed.comm->team);
    blamed.comm = comm;
}

int errhandler_blame(struct errhandler *handler, struct culprit culprit, int error)
{
    if (!error)
        return OK;
    errhandler_retain(handler);
    if (blamed.handler)
        errhandler_release(blamed.handler);
    blamed.handler = handler;
    blamed.culprit = culprit;
    return error;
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

int api_error_in_status(int code)
{
    user_code = code;
    return ERR_IN_STATUS;
}

#define CLASS_CODE(name) [ERR_##name] = MPI_ERR_##name,

int api_error_code(int error)
{
    static const uint8_t codes[ERROR_CLASS_END] = {ERROR_CLASSES(CLASS_CODE)};

    return error == ERR_OF_USER ? user_code : codes[error];
}

/* Both fatal handlers end the whole job. Returns the code as a user's handler has left it. */
static int invoke(const struct errhandler *handler, struct culprit culprit, int code, const char *call)
{
    if (handler->function) {
        void (*function)(void *, int *, ...) = (void (*)(void *, int *, ...))handler->function;

        engine_unlock();
        function(handler->fortran ? (void *)&culprit.number : &culprit.handle, &code);
        lock_enter();
    } else if (handler != &errhandler_return) {
        error_report("%s: %s", call, error_explanation());
        boot_abort(EXIT_FAILURE);
    }
    return code;
}

int entry_raise(int error, const char *call, MPI_Comm handle)
{
    struct blame named = blamed;
    struct comm *comm = NULL;

    /* A handler may call MPI, and fail in its turn. */
    blamed = (struct blame){0};
    if (error == ERR_NOT_OPEN) {
        error = api_phase == API_CLOSED ? FAIL(ERR_OTHER, "MPI has been finalized. Make this call before MPI_Finalize.")
                                        : FAIL(ERR_OTHER, "MPI is not initialized. Call MPI_Init first.");
    } else if (api_is_open()) {
        comm = arg_object(&comm_table, abi_comm_id(handle));
        comm = comm ? comm : named.comm;
        if (!comm && world_is_open())
            comm = self_has_handler ? comm_self : comm_world;
    }

    int code = api_error_code(error), cause = error == ERR_IN_STATUS ? user_code : code;

    if (named.handler) {
        int left = invoke(named.handler, named.culprit, cause, call);

        /* Programs count on a file's handler being able to change what the call returns. */
        code = named.handler->kind == HANDLE_FILE && left != cause ? left : code;
        errhandler_release(named.handler);
    } else if (comm && comm->window) {
        invoke(comm->errhandler, CULPRIT(win, abi_win_handle(comm->window - 1)), cause, call);
    } else {
        handle = comm ? abi_comm_handle(comm->team.object.id) : MPI_COMM_NULL;
        invoke(comm ? comm->errhandler : errhandler_initial(), CULPRIT(comm, handle), cause, call);
    }
    if (named.comm)
        team_release(&named.comm->team);
    engine_unlock();
    return code;
}

static int arg_errhandler(MPI_Errhandler handle, struct errhandler **handler)
{
    *handler = arg_object(&errhandler_table, abi_errhandler_id(handle));
    return ARG_FOUND(*handler, ERR_ERRHANDLER, "error handler", handle, MPI_ERRHANDLER_NULL);
}

int arg_errhandler_for(enum handle_kind kind, MPI_Errhandler handle, struct errhandler **handler)
{
    TRY(arg_errhandler(handle, handler));
    if ((*handler)->function && (*handler)->kind != (int)kind)
        return FAIL(ERR_ARG, "the error handler was made for another kind of object. Make one for this kind.");
    return OK;
}

int errhandler_create(enum handle_kind kind, void (*function)(void), MPI_Errhandler *handle)
{
    if (!function)
        return FAIL(ERR_ARG, "the function is NULL. Pass one, or use a predefined handler.");

    struct errhandler *handler = errhandler_new(function);

    handler->kind = kind;
    handler->fortran = language_take((uintptr_t)function) != LANGUAGE_C;
    *handle = abi_errhandler_handle(handler->object.id);
    return OK;
}

int errhandler_set(enum handle_kind kind, struct errhandler **place, MPI_Errhandler handle)
{
    struct errhandler *handler;

    TRY(arg_errhandler_for(kind, handle, &handler));
    errhandler_retain(handler);
    errhandler_release(*place);
    *place = handler;
    return OK;
}

/* Handles of predefined handlers are not counted: programs free them, or fail to, as they please. */
int errhandler_get(struct errhandler *handler, MPI_Errhandler *handle)
{
    if (handler->function)
        errhandler_retain(handler)->object.handles++;
    *handle = abi_errhandler_handle(handler->object.id);
    return OK;
}

void errhandler_call(const struct errhandler *handler, struct culprit culprit, int code, const char *label,
                     const char *call)
{
    const char *text = api_code_text(code);

    error_explain("the program raised the error code %d (%s) on %s. To carry on after errors, set MPI_ERRORS_RETURN.",
                  code, text && *text ? text : "no description", label);
    invoke(handler, culprit, code, call);
}

int api_comm_create_errhandler(MPI_Comm_errhandler_function *function, MPI_Errhandler *errhandler)
{
    return errhandler_create(HANDLE_COMM, (void (*)(void))function, errhandler);
}

int api_comm_set_errhandler(struct comm *comm, MPI_Errhandler errhandler)
{
    TRY(errhandler_set(HANDLE_COMM, &comm->errhandler, errhandler));
    self_has_handler |= comm == comm_self;
    return OK;
}

int api_comm_get_errhandler(struct comm *comm, MPI_Errhandler *errhandler)
{
    return errhandler_get(comm->errhandler, errhandler);
}

int api_errhandler_free(MPI_Errhandler *errhandler)
{
    struct errhandler *handler;

    TRY(arg_errhandler(*errhandler, &handler));
    if (handler->function) {
        handler->object.handles--;
        errhandler_release(handler);
    }
    *errhandler = MPI_ERRHANDLER_NULL;
    return OK;
}

int api_comm_call_errhandler(struct comm *comm, int errorcode)
{
    errhandler_call(comm->errhandler, CULPRIT(comm, abi_comm_handle(comm->team.object.id)), errorcode, comm_label(comm),
                    "MPI_Comm_call_errhandler");
    return OK;
}
