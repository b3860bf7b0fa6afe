/* What the datatype chapters and the operators share. */
#pragma once

#include "api/args.h"

/* Gives out one more handle to the type. */
static inline MPI_Datatype type_handle_new(struct datatype *type)
{
    if (!type->predefined) {
        type->object.handles++;
        datatype_retain(type);
    }
    return abi_datatype_handle(type->object.id);
}

/* Takes one back. The last takes the attributes with it, and stays if a callback refuses. */
int type_handle_free(struct datatype *type);
