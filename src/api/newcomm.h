/* What the chapters that make communicators share. */
#pragma once

#include "api/args.h"

/* Every constructor starts here, so that one that fails leaves MPI_COMM_NULL. */
static inline int arg_newcomm(MPI_Comm *newcomm)
{
    TRY(arg_pointer(newcomm, "newcomm"));
    *newcomm = MPI_COMM_NULL;
    return OK;
}

/* Keeps those of the hints that a communicator knows. */
void hints_apply(struct comm *comm, const struct info *hints);

static inline int newcomm_give(const struct comm *made, MPI_Comm *newcomm)
{
    *newcomm = made ? abi_comm_handle(made->team.object.id) : MPI_COMM_NULL;
    return OK;
}
