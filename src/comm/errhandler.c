#include "comm/errhandler.h"

#include "base/memory.h"
#include "base/settings.h"

struct table errhandler_table;
struct errhandler errhandler_fatal, errhandler_abort, errhandler_return;

static struct errhandler *enter(struct errhandler *handler)
{
    handler->object = (struct object){.id = table_add(&errhandler_table, handler), .references = 1, .handles = 1};
    return handler;
}

/* Handlers may be used before MPI_Init, so the first ids are taken at load time. */
static __attribute__((constructor)) void enter_predefined(void)
{
    enter(&errhandler_fatal);
    enter(&errhandler_abort);
    enter(&errhandler_return);
}

struct errhandler *errhandler_initial(void)
{
    static struct errhandler *const choices[] = {[INITIAL_FATAL] = &errhandler_fatal,
                                                 [INITIAL_ABORT] = &errhandler_abort,
                                                 [INITIAL_RETURN] = &errhandler_return};

    return choices[setting_initial_errhandler()];
}

struct errhandler *errhandler_new(void (*function)(void))
{
    struct errhandler *handler = NEW(struct errhandler);

    handler->function = function;
    return enter(handler);
}

void errhandler_release(struct errhandler *handler)
{
    if (--handler->object.references || !handler->function)
        return;
    table_remove(&errhandler_table, handler->object.id);
    free(handler);
}
