#include "base/audit.h"
#include "base/error.h"

/* Another MPI may come first in the search for symbols, and then no call would ever reach this one. */
__attribute__((constructor)) static void loading_check(void)
{
    if (audit_check_alone())
        error_fatal("%s", error_explanation());
}
