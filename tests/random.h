/* Seeded random numbers for property tests: the SplitMix64 generator. TEST_SEED replaces a test's own seed. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

static inline uint64_t random_seed(uint64_t usual)
{
    const char *chosen = getenv("TEST_SEED");

    return chosen ? strtoull(chosen, NULL, 10) : usual;
}

static inline uint64_t random_next(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;

    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline int random_below(uint64_t *state, int bound)
{
    return (int)(random_next(state) % (uint64_t)bound);
}
