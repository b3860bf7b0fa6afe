/* The synchronization calls of windows. Of the assertions, only MPI_MODE_NOCHECK and MPI_MODE_NOSUCCEED are acted on.
 */
#include "api/window.h"
#include "rma/epoch.h"

static int arg_asserted(MPI_Win handle, int assertions, struct window **window)
{
    enum { KNOWN = MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED };

    TRY(arg_window(handle, window));
    if (assertions & ~KNOWN)
        return FAIL(ERR_ASSERT, "%d is not a set of assertions. Pass 0, or MPI_MODE_ constants joined by |.",
                    assertions);
    return OK;
}

int api_win_fence(int assertions, MPI_Win handle)
{
    struct window *window;

    TRY(arg_asserted(handle, assertions, &window));
    return epoch_fence(window, assertions & MPI_MODE_NOSUCCEED);
}

int api_win_post(MPI_Group group, int assertions, MPI_Win handle)
{
    struct window *window;
    struct group *origins;

    TRY(arg_asserted(handle, assertions, &window));
    TRY(arg_group(group, &origins));
    return epoch_post(window, origins, assertions & MPI_MODE_NOCHECK);
}

int api_win_start(MPI_Group group, int assertions, MPI_Win handle)
{
    struct window *window;
    struct group *targets;

    TRY(arg_asserted(handle, assertions, &window));
    TRY(arg_group(group, &targets));
    return epoch_start(window, targets, assertions & MPI_MODE_NOCHECK);
}

int api_win_complete(MPI_Win handle)
{
    struct window *window;

    TRY(arg_window(handle, &window));
    return epoch_complete(window);
}

int api_win_wait(MPI_Win handle)
{
    struct window *window;

    TRY(arg_window(handle, &window));
    return epoch_wait(window, NULL);
}

int api_win_test(MPI_Win handle, int *flag)
{
    struct window *window;

    TRY(arg_window(handle, &window));
    TRY(arg_pointer(flag, "flag"));
    return epoch_wait(window, flag);
}

int api_win_lock(int type, int rank, int assertions, MPI_Win handle)
{
    struct window *window;
    struct peer *target;

    TRY(arg_asserted(handle, assertions, &window));
    TRY(arg_peer(handle, rank, &window, &target));
    if (type != MPI_LOCK_SHARED && type != MPI_LOCK_EXCLUSIVE)
        return FAIL(ERR_LOCKTYPE, "%d is no kind of lock. Pass MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE.", type);
    if (!target)
        return OK;
    return epoch_lock(target, type == MPI_LOCK_SHARED ? LOCK_SHARED : LOCK_EXCLUSIVE, assertions & MPI_MODE_NOCHECK);
}

int api_win_unlock(int rank, MPI_Win handle)
{
    struct window *window;
    struct peer *target;

    TRY(arg_peer(handle, rank, &window, &target));
    return target ? epoch_unlock(target) : OK;
}

int api_win_lock_all(int assertions, MPI_Win handle)
{
    struct window *window;

    TRY(arg_asserted(handle, assertions, &window));
    return epoch_lock_all(window, assertions & MPI_MODE_NOCHECK);
}

int api_win_unlock_all(MPI_Win handle)
{
    struct window *window;

    TRY(arg_window(handle, &window));
    return epoch_unlock_all(window);
}

INLINE int flush_rank(int rank, MPI_Win handle, bool local)
{
    struct window *window;
    struct peer *target;

    TRY(arg_peer(handle, rank, &window, &target));
    return LIKELY(target) ? epoch_flush(target, local) : OK;
}

int api_win_flush(int rank, MPI_Win handle)
{
    return flush_rank(rank, handle, false);
}

int api_win_flush_local(int rank, MPI_Win handle)
{
    return flush_rank(rank, handle, true);
}

int api_win_flush_all(MPI_Win handle)
{
    struct window *window;

    TRY(arg_window(handle, &window));
    return epoch_flush_all(window, false);
}

int api_win_flush_local_all(MPI_Win handle)
{
    struct window *window;

    TRY(arg_window(handle, &window));
    return epoch_flush_all(window, true);
}

/* Programs call it between looks at their own memory, so it serves the orders that would change that. */
int api_win_sync(MPI_Win handle)
{
    struct window *window;

    TRY(arg_window(handle, &window));
    progress_test();
    fence_full();
    return OK;
}
