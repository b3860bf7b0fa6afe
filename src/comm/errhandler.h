/* Error handlers as counted objects. Calling one needs the ABI's types, and so is done in api/. */
#pragma once

#include "base/table.h"

struct errhandler {
    struct object object;
    void (*function)(void); /* the user's, under a generic type; NULL in a predefined handler */
    bool fortran;           /* it takes a Fortran handle */
    int kind;               /* of the handles that it takes */
};

extern struct table errhandler_table;

/* The predefined handlers, whose ids are 0, 1 and 2. They are counted like any other, but never reach zero. */
extern struct errhandler errhandler_fatal, errhandler_abort, errhandler_return;

/* It has one reference, which is a handle. */
struct errhandler *errhandler_new(void (*function)(void));

static inline struct errhandler *errhandler_retain(struct errhandler *handler)
{
    handler->object.references++;
    return handler;
}

void errhandler_release(struct errhandler *handler);

/* The one that the job was started with. */
struct errhandler *errhandler_initial(void);
