/* 64-bit hashes that every process works out alike. They are no defence against chosen input. */
#pragma once

#include <stdint.h>

/* The mixing is SplitMix64's. */
static inline uint64_t hash_add(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) + 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
    return hash ^ hash >> 31;
}

static inline uint64_t hash_text(const char *text)
{
    uint64_t hash = 0;

    for (; *text; text++)
        hash = hash_add(hash, (uint8_t)*text);
    return hash;
}
