/* Making and freeing windows, and what a user asks of one or hangs on it. */
#include "api/window.h"

#include "api/attribute.h"
#include "api/entry.h"
#include "api/environment.h"
#include "api/errhandler.h"
#include "api/name.h"
#include "rma/epoch.h"
#include "rma/regions.h"

/* The hints that a window keeps, with their defaults. It acts only on alloc_shared_noncontig: the others promise or
 * waive what would gain nothing here. */
static const char *const known_hints[][2] = {
    {"no_locks", "false"},
    {"accumulate_ordering", "rar,raw,war,waw"},
    {"accumulate_ops", "same_op_no_op"},
    {"mpi_accumulate_granularity", "0"},
    {"same_size", "false"},
    {"same_disp_unit", "false"},
    {"alloc_shared_noncontig", "false"},
};

static void window_take_hints(struct window *window, const struct info *hints)
{
    for (size_t i = 0; i < COUNT_OF(known_hints); i++) {
        const char *key = known_hints[i][0], *usual = known_hints[i][1];
        const char *value = strcmp(usual, "false") != 0 ? info_get(hints, key) : info_truth(hints, key);

        if (value)
            info_set(window->comm->info, key, value);
        else if (!info_get(window->comm->info, key))
            info_set(window->comm->info, key, usual);
    }
}

static int arg_size(MPI_Aint size)
{
    return size >= 0 ? OK : FAIL(ERR_SIZE, "the size %ld is negative. Pass 0 or more.", (long)size);
}

static int arg_memory(const void *base, MPI_Aint size)
{
    TRY(arg_size(size));
    if (!base && size)
        return FAIL(ERR_BASE, "the base is NULL but should hold %ld bytes. Pass their address.", (long)size);
    return OK;
}

/* `baseptr` is NULL unless the memory is to be allocated. */
static int window_open(struct window_plan plan, MPI_Info info, MPI_Comm comm, void *baseptr, MPI_Win *handle)
{
    struct window *window;
    struct comm *parent;
    struct info *hints;

    *handle = MPI_WIN_NULL;
    TRY(arg_comm(comm, &parent));
    TRY(arg_intra(parent));
    TRY(arg_info(info, &hints));
    TRY(arg_size(plan.size));
    if (plan.unit <= 0)
        return FAIL(ERR_DISP, "the displacement unit is %ld. Pass 1 or more.", (long)plan.unit);
    if (baseptr)
        TRY(arg_alignment(hints, &plan.alignment));

    plan.spaced = plan.flavor != FLAVOR_SHARED || info_is_true(hints, "alloc_shared_noncontig");
    TRY(window_create(parent, &plan, &window));
    window->comm->info = info_copy(NULL);
    window_take_hints(window, hints);
    if (baseptr)
        memcpy(baseptr, &window->self->base, sizeof(void *));
    *handle = abi_win_handle(window->object.id);
    return OK;
}

int api_win_create(void *base, MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm comm, MPI_Win *handle)
{
    TRY(arg_memory(base, size));
    return window_open((struct window_plan){FLAVOR_CREATE, base, size, .unit = unit}, info, comm, NULL, handle);
}

int api_win_allocate(MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm comm, void *baseptr, MPI_Win *handle)
{
    TRY(arg_pointer(baseptr, "baseptr"));
    return window_open((struct window_plan){FLAVOR_ALLOCATE, .size = size, unit}, info, comm, baseptr, handle);
}

int api_win_allocate_shared(MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm comm, void *baseptr, MPI_Win *handle)
{
    TRY(arg_pointer(baseptr, "baseptr"));
    return window_open((struct window_plan){FLAVOR_SHARED, .size = size, unit}, info, comm, baseptr, handle);
}

int api_win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win *handle)
{
    return window_open((struct window_plan){FLAVOR_DYNAMIC, .unit = 1}, info, comm, NULL, handle);
}

int api_win_free(struct window *window)
{
    TRY(epoch_check_closed(window));
    TRY(attributes_delete_window(window));
    return window_free(window);
}

static int arg_dynamic(const struct window *window)
{
    if (window->flavor != FLAVOR_DYNAMIC)
        return FAIL(ERR_RMA_FLAVOR, "the window is not dynamic. Make it with MPI_Win_create_dynamic.");
    return OK;
}

int api_win_attach(struct window *window, void *base, MPI_Aint size)
{
    TRY(arg_dynamic(window));
    TRY(arg_memory(base, size));
    region_attach(&window->regions, (uintptr_t)base, (size_t)size);
    return OK;
}

int api_win_detach(struct window *window, const void *base)
{
    TRY(arg_dynamic(window));
    if (!region_detach(&window->regions, (uintptr_t)base))
        return FAIL(ERR_RMA_ATTACH, "no memory is attached at %p. Pass a base that MPI_Win_attach was given.", base);
    return OK;
}

/* The lowest rank with memory that this one can address, or else this one. */
static const struct peer *first_with_memory(const struct window *window)
{
    for (int rank = 0; rank < window->size; rank++)
        if (window->peers[rank] && window->peers[rank]->size)
            return window->peers[rank];
    return window->self;
}

/* Memory that cannot be addressed from here has no size and no base. */
int api_win_shared_query(struct window *window, int rank, MPI_Aint *size, MPI_Aint *unit, void *baseptr)
{
    struct peer *named;

    TRY(arg_peer(window, rank, &named));
    /* Other ranks' own memory is out of reach, and this rank's must not pass for the lowest rank's. */
    if (!named && window->flavor == FLAVOR_CREATE)
        TRY(arg_peer(window, 0, &named));
    TRY(arg_pointer(baseptr, "baseptr"));

    const struct peer *peer = named ? named : first_with_memory(window);

    *size = peer->size;
    *unit = (peer->mapped ? peer : window->self)->unit;
    memcpy(baseptr, &peer->base, sizeof(void *));
    return OK;
}

bool window_attribute(struct window *window, int key, void **value)
{
    static const int model = MPI_WIN_UNIFIED, flavors[] = {[FLAVOR_CREATE] = MPI_WIN_FLAVOR_CREATE,
                                                           [FLAVOR_ALLOCATE] = MPI_WIN_FLAVOR_ALLOCATE,
                                                           [FLAVOR_SHARED] = MPI_WIN_FLAVOR_SHARED,
                                                           [FLAVOR_DYNAMIC] = MPI_WIN_FLAVOR_DYNAMIC};

    switch (key) {
    case MPI_WIN_BASE:
        *value = window->self->base;
        return true;
    case MPI_WIN_SIZE:
        *value = &window->self->size;
        return true;
    case MPI_WIN_DISP_UNIT:
        *value = &window->attribute_unit;
        return true;
    case MPI_WIN_CREATE_FLAVOR:
        *value = (void *)&flavors[window->flavor];
        return true;
    case MPI_WIN_MODEL:
        *value = (void *)&model;
        return true;
    default:
        return false;
    }
}

int api_win_get_group(struct window *window, MPI_Group *group)
{
    *group = group_handle(group_retain(window->comm->local));
    return OK;
}

int api_win_set_name(struct window *window, const char *name)
{
    return name_set(&window->comm->name, name);
}

int api_win_get_name(MPI_Win handle, char *name, int *length)
{
    struct window *window;

    if (handle == MPI_WIN_NULL)
        return name_get("MPI_WIN_NULL", name, length);
    TRY(arg_window(handle, &window));
    return name_get(window->comm->name, name, length);
}

int api_win_set_info(struct window *window, struct info *hints)
{
    window_take_hints(window, hints);
    return OK;
}

int api_win_get_info(struct window *window, MPI_Info *info_used)
{
    info_set(info_give(window->comm->info, info_used), "mpi_memory_alloc_kinds", MEMORY_KINDS);
    return OK;
}

void window_blame(MPI_Win handle)
{
    struct window *window = api_is_open() ? window_of_handle(handle) : NULL;

    if (window)
        api_blame(window->comm);
}

int api_win_create_errhandler(MPI_Win_errhandler_function *function, MPI_Errhandler *errhandler)
{
    return errhandler_create(HANDLE_WIN, (void (*)(void))function, errhandler);
}

int api_win_set_errhandler(struct window *window, MPI_Errhandler errhandler)
{
    return errhandler_set(HANDLE_WIN, &window->comm->errhandler, errhandler);
}

int api_win_get_errhandler(struct window *window, MPI_Errhandler *errhandler)
{
    return errhandler_get(window->comm->errhandler, errhandler);
}

int api_win_call_errhandler(struct window *window, int errorcode)
{
    errhandler_call(window->comm->errhandler, CULPRIT(win, abi_win_handle(window->object.id)), errorcode, "a window",
                    "MPI_Win_call_errhandler");
    return OK;
}
