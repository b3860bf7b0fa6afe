/*
 * An accumulate is done in the floating-point mode of its call, wherever it runs, and never traps in its target.
 *
 * run: 2
 * run: 2 GODWIT_PROGRESS=manual
 */
#include "window.h"

#include <fenv.h>
#include <float.h>
#include <stddef.h>

enum { TARGET, ORIGIN };

struct cells {
    double one, many[40], huge;
    long double wide;
};

static struct window window;

static void add(const void *operand, int count, MPI_Datatype type, size_t offset)
{
    MPI_Accumulate(operand, count, type, TARGET, window.starts[TARGET] + (MPI_Aint)offset, count, type, MPI_SUM,
                   window.handle);
}

static void test_rounding(int of_origin, int of_target)
{
    struct cells *cells = (struct cells *)window.memory, tiny = {1e-30, .huge = DBL_MAX, .wide = 1e-40L};

    *cells = (struct cells){1, .huge = DBL_MAX, .wide = 1};
    for (int i = 0; i < COUNT_OF(tiny.many); i++) {
        cells->many[i] = 1;
        tiny.many[i] = 1e-30;
    }
    feclearexcept(FE_ALL_EXCEPT);
    fesetround(rank == ORIGIN ? of_origin : of_target);
    if (rank == TARGET)
        feenableexcept(FE_OVERFLOW);
    MPI_Win_fence(0, window.handle);
    if (rank == ORIGIN) {
        add(&tiny.one, 1, MPI_DOUBLE, offsetof(struct cells, one));
        add(tiny.many, COUNT_OF(tiny.many), MPI_DOUBLE, offsetof(struct cells, many));
        add(&tiny.huge, 1, MPI_DOUBLE, offsetof(struct cells, huge));
        add(&tiny.wide, 1, MPI_LONG_DOUBLE, offsetof(struct cells, wide));
        fesetround(FE_TOWARDZERO);
    }
    MPI_Win_fence(0, window.handle);
    if (rank == TARGET) {
        CHECK_EQUAL(fegetround(), of_target);
        CHECK_EQUAL(cells->one > 1, of_origin == FE_UPWARD);
        CHECK_EQUAL(cells->many[COUNT_OF(tiny.many) - 1] > 1, of_origin == FE_UPWARD);
        CHECK_EQUAL(cells->wide > 1, of_origin == FE_UPWARD);
        CHECK(cells->huge > DBL_MAX);
    }
    fesetenv(FE_DFL_ENV);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    for (enum flavor flavor = CREATE; flavor <= DYNAMIC; flavor++) {
        window = window_open(flavor, sizeof(struct cells));
        test_rounding(FE_UPWARD, FE_TONEAREST);
        test_rounding(FE_TONEAREST, FE_UPWARD);
        window_close(&window);
    }
    return MPI_Finalize();
}
