/* A set of the node's ranks, as a bitmap in shared memory. Every change is also a full fence. */
#pragma once

#include "base/atomic.h"
#include "base/compiler.h"

typedef _Atomic uint64_t rank_word;

enum { RANKS_IN_WORD = 64 };

static inline uint64_t rank_bit(int rank)
{
    return (uint64_t)1 << (unsigned)rank % RANKS_IN_WORD;
}

/* False if it was there already, and then nothing is written or fenced. */
static inline bool rank_word_add(rank_word *word, uint64_t bits)
{
    if ((LOAD(*word) & bits) == bits)
        return false;
    atomic_fetch_or(word, bits);
    fence_after_atomic();
    return true;
}

static inline void rank_word_remove(rank_word *word, uint64_t bits)
{
    atomic_fetch_and(word, ~bits);
    fence_after_atomic();
}

/* Empties the word, and returns what it held. */
static inline uint64_t rank_word_take(rank_word *word)
{
    return LOAD(*word) ? atomic_exchange(word, 0) : 0;
}

static inline bool rank_set_add(rank_word *set, int rank)
{
    return rank_word_add(&set[(unsigned)rank / RANKS_IN_WORD], rank_bit(rank));
}

/* Runs a statement for each `rank` in `bits`, the value of a set's word number `word`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `rank` is declared here */
#define RANKS_EACH(rank, word, bits) \
    for (uint64_t rank##_left = (bits); rank##_left; rank##_left &= rank##_left - 1) \
        for (int rank = (word)*RANKS_IN_WORD + __builtin_ctzll(rank##_left); rank >= 0; rank = -1)
/* NOLINTEND(bugprone-macro-parentheses) */
