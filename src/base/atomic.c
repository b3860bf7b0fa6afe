#include "base/atomic.h"

#include "base/error.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

void fence_full(void)
{
#ifdef __SANITIZE_THREAD__
    /* gcc refuses a bare fence under ThreadSanitizer. */
    static _Thread_local atomic_uint word;

    atomic_fetch_add(&word, 1);
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

bool fence_register(void)
{
    return membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

void fence_heavy(void)
{
    if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
        error_fatal("membarrier worked when MPI opened and now fails: %s. Install system call filters before MPI_Init.",
                    strerror(errno));
}
