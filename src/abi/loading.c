#include "base/error.h"
#include "base/preload.h"

/* Another MPI may come first in the search for symbols, and then no call would ever reach this one. */
__attribute__((constructor)) static void loading_check(void)
{
    if (preload_check_alone())
        error_fatal("%s", error_explanation());
}
