/* Handles of windows. */
#pragma once

#include "api/args.h"
#include "rma/window.h"

/* NULL if the handle names none. */
INLINE struct window *window_of_handle(MPI_Win handle)
{
    return table_find(&window_table, abi_win_id(handle));
}

INLINE int arg_window(MPI_Win handle, struct window **window)
{
    *window = window_of_handle(handle);
    return ARG_FOUND(*window, ERR_WIN, "window", handle, MPI_WIN_NULL);
}

/* MPI_PROC_NULL gives no peer. */
INLINE int arg_peer(struct window *window, int rank, struct peer **peer)
{
    *peer = NULL;
    if (LIKELY((unsigned)rank < (unsigned)window->size))
        *peer = window_peer(window, rank);
    else if (rank != MPI_PROC_NULL)
        return FAIL(ERR_RANK, "the window has no rank %d. Pass 0 to %d, or MPI_PROC_NULL.", rank, window->size - 1);
    return OK;
}

/* False if the key is not one of a window's predefined attributes. */
bool window_attribute(struct window *window, int key, void **value);
