#include "comm/grid.h"

#include <limits.h>
#include <string.h>

int grid_stride(const struct grid *grid, int dimension)
{
    int stride = 1;

    while (++dimension < grid->dimensions)
        stride *= grid->dims[dimension];
    return stride;
}

int grid_coordinate(const struct grid *grid, int rank, int dimension)
{
    return rank / grid_stride(grid, dimension) % grid->dims[dimension];
}

int grid_shift(const struct grid *grid, int rank, int dimension, int64_t steps)
{
    int length = grid->dims[dimension], stride = grid_stride(grid, dimension), from = rank / stride % length;
    int64_t to = from + steps;

    if (to < 0 || to >= length) {
        if (!grid->periods[dimension])
            return NO_NEIGHBOR;
        to = (to % length + length) % length;
    }
    return rank + ((int)to - from) * stride;
}

int largest_prime_factor(int number)
{
    for (int factor = 2; factor <= number / factor;)
        if (number % factor)
            factor++;
        else
            number /= factor;
    return number;
}

/* No int has more divisors, or as many prime factors. */
enum { MOST_DIVISORS = 1600, MOST_FACTORS = 31 };

struct factoring {
    int divisor_count, divisors[MOST_DIVISORS]; /* rising */
    int count, trial[MOST_FACTORS], best[MOST_FACTORS];
    int spread; /* of `best` */
};

/* The power, or some value above INT_MAX if it is. */
static int64_t power(int base, int exponent)
{
    int64_t result = 1;

    while (exponent-- && result <= INT_MAX)
        result *= base;
    return result;
}

/* Of two ways with one spread, that wins whose smallest factors are larger. */
static bool trial_wins(const struct factoring *f)
{
    int at = f->count - 1, spread = f->trial[0] - f->trial[at];

    while (at && f->trial[at] == f->best[at])
        at--;
    return spread < f->spread || (spread == f->spread && f->trial[at] > f->best[at]);
}

/* Tries the ways to make `rest` of the factors from `at` on, in rising order, and leaves those that cannot win. */
static void factors_search(struct factoring *f, int at, int rest)
{
    if (at == f->count) {
        if (trial_wins(f)) {
            f->spread = f->trial[0] - f->trial[at - 1];
            memcpy(f->best, f->trial, sizeof f->best);
        }
        return;
    }

    int prime = largest_prime_factor(rest), later = f->count - at - 1, most = at ? MIN(rest, f->trial[at - 1]) : rest;

    for (int i = 0; i < f->divisor_count && f->divisors[i] <= most; i++) {
        int factor = f->trial[at] = f->divisors[i], least = MAX(f->trial[0] - f->spread, 1);

        if (factor < prime || factor < least || rest % factor || power(factor, later) < rest / factor)
            continue;
        if (power(least, later) > rest / factor)
            break;
        factors_search(f, at + 1, rest / factor);
    }
}

void dims_balance(int product, int dimensions, int *dims)
{
    struct factoring f = {.spread = INT_MAX};

    for (int i = 0; i < dimensions; i++)
        f.count += !dims[i] && f.count < MOST_FACTORS;
    if (!f.count)
        return;
    for (int divisor = 1; divisor <= product / divisor; divisor++)
        if (product % divisor == 0)
            f.divisors[f.divisor_count++] = divisor;
    for (int i = f.divisor_count - 1; i >= 0; i--)
        if (product / f.divisors[i] != f.divisors[i])
            f.divisors[f.divisor_count++] = product / f.divisors[i];
    factors_search(&f, 0, product);
    for (int i = 0, taken = 0; i < dimensions; i++)
        if (!dims[i])
            dims[i] = taken < f.count ? f.best[taken++] : 1;
}
