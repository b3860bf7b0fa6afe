/* The synchronization calls of windows. Of the assertions, only MPI_MODE_NOCHECK and MPI_MODE_NOSUCCEED are acted on.
 */
#include "api/window.h"
#include "rma/epoch.h"

static int arg_asserted(int assertions)
{
    enum { KNOWN = MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED };

    if (assertions & ~KNOWN)
        return FAIL(ERR_ASSERT, "%d is not a set of assertions. Pass 0, or MPI_MODE_ constants joined by |.",
                    assertions);
    return OK;
}

int api_win_fence(int assertions, struct window *window)
{
    TRY(arg_asserted(assertions));
    return epoch_fence(window, assertions & MPI_MODE_NOSUCCEED);
}

int api_win_post(struct group *origins, int assertions, struct window *window)
{
    TRY(arg_asserted(assertions));
    return epoch_post(window, origins, assertions & MPI_MODE_NOCHECK);
}

int api_win_start(struct group *targets, int assertions, struct window *window)
{
    TRY(arg_asserted(assertions));
    return epoch_start(window, targets, assertions & MPI_MODE_NOCHECK);
}

int api_win_complete(struct window *window)
{
    return epoch_complete(window);
}

int api_win_wait(struct window *window)
{
    return epoch_wait(window, NULL);
}

int api_win_test(struct window *window, int *flag)
{
    return epoch_wait(window, flag);
}

int api_win_lock(int type, int rank, int assertions, struct window *window)
{
    struct peer *target;

    TRY(arg_asserted(assertions));
    TRY(arg_peer(window, rank, &target));
    if (type != MPI_LOCK_SHARED && type != MPI_LOCK_EXCLUSIVE)
        return FAIL(ERR_LOCKTYPE, "%d is no kind of lock. Pass MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE.", type);
    if (!target)
        return OK;
    return epoch_lock(target, type == MPI_LOCK_SHARED ? LOCK_SHARED : LOCK_EXCLUSIVE, assertions & MPI_MODE_NOCHECK);
}

int api_win_unlock(int rank, struct window *window)
{
    struct peer *target;

    TRY(arg_peer(window, rank, &target));
    return target ? epoch_unlock(target) : OK;
}

int api_win_lock_all(int assertions, struct window *window)
{
    TRY(arg_asserted(assertions));
    return epoch_lock_all(window, assertions & MPI_MODE_NOCHECK);
}

int api_win_unlock_all(struct window *window)
{
    return epoch_unlock_all(window);
}

INLINE int flush_rank(int rank, struct window *window, bool local)
{
    struct peer *target;

    TRY(arg_peer(window, rank, &target));
    return LIKELY(target) ? epoch_flush(target, local) : OK;
}

int api_win_flush(int rank, struct window *window)
{
    return flush_rank(rank, window, false);
}

int api_win_flush_local(int rank, struct window *window)
{
    return flush_rank(rank, window, true);
}

int api_win_flush_all(struct window *window)
{
    return epoch_flush_all(window, false);
}

int api_win_flush_local_all(struct window *window)
{
    return epoch_flush_all(window, true);
}

/* Programs call it while they poll their own window, so it serves the active messages that would change the window. */
int api_win_sync(struct window *window)
{
    (void)window;
    progress_test();
    fence_full();
    return OK;
}
