/* Windows of every flavor behind one interface, for the one-sided tests. */
#pragma once

#include "check.h"

enum flavor { CREATE, ALLOCATE, DYNAMIC, SHARED, FLAVORS };

static const char *const flavor_names[FLAVORS] = {"create", "allocate", "dynamic", "shared"};

/* Its displacement unit is 1, and its memory starts as zeros. */
struct window {
    MPI_Win handle;
    enum flavor flavor;
    char *memory;
    MPI_Aint starts[16]; /* each rank's first displacement */
};

static inline bool flavor_possible(enum flavor flavor)
{
    for (int member = 0; member < size && flavor == SHARED; member++)
        if (node_of(member) != node_of(0))
            return false;
    return true;
}

static inline struct window window_open(enum flavor flavor, MPI_Aint bytes)
{
    struct window window = {.flavor = flavor};
    MPI_Aint start = 0;

    CHECK(size <= COUNT_OF(window.starts));
    if (flavor == CREATE || flavor == DYNAMIC)
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &window.memory);
    if (flavor == CREATE) {
        MPI_Win_create(window.memory, bytes, 1, MPI_INFO_NULL, WORLD, &window.handle);
    } else if (flavor == ALLOCATE) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &window.memory, &window.handle);
    } else if (flavor == SHARED) {
        MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, WORLD, &window.memory, &window.handle);
    } else {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window.handle);
        MPI_Win_attach(window.handle, window.memory, bytes);
        MPI_Get_address(window.memory, &start);
    }
    memset(window.memory, 0, bytes);
    MPI_Allgather(&start, 1, MPI_AINT, window.starts, 1, MPI_AINT, WORLD);
    return window;
}

static inline void window_close(struct window *window)
{
    MPI_Win_free(&window->handle);
    CHECK(window->handle == MPI_WIN_NULL);
    if (window->flavor == CREATE || window->flavor == DYNAMIC)
        MPI_Free_mem(window->memory);
}
