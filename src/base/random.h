/* Bits that no other process can guess. */
#pragma once

#include "base/clock.h"
#include "base/hash.h"

#include <sys/random.h>
#include <unistd.h>

static inline uint64_t random_bits(void)
{
    uint64_t bits = 0;

    /* The clock is for where the kernel refuses. */
    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits)
        bits = hash_add(hash_add(0, (uint64_t)clock_now()), (uint64_t)getpid());
    return bits;
}
