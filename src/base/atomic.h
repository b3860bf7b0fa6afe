/* Atomic loads and stores by short names, and fences that one side of a protocol can pay for both. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#define LOAD(word) atomic_load_explicit(&(word), memory_order_relaxed)
#define STORE(word, value) atomic_store_explicit(&(word), value, memory_order_relaxed)
#define ACQUIRE(word) atomic_load_explicit(&(word), memory_order_acquire)
#define RELEASE(word, value) atomic_store_explicit(&(word), value, memory_order_release)

/* Costs nothing at run time, yet orders a store before a later load wherever the other side uses fence_heavy. */
static inline void fence_light(void)
{
    atomic_signal_fence(memory_order_seq_cst);
}

void fence_full(void);

/* Keeps later loads and stores behind earlier loads. */
static inline void fence_acquire(void)
{
#ifndef __SANITIZE_THREAD__ /* gcc refuses a bare fence there */
    atomic_thread_fence(memory_order_acquire);
#endif
}

/* Makes a full fence of the read-modify-write before it. On x86 it is one already. */
static inline void fence_after_atomic(void)
{
#ifndef __x86_64__
    fence_full();
#endif
}

/* Lets heavy fences work for this process; false where the kernel refuses membarrier.
 * It takes microseconds in a process with one thread, and milliseconds otherwise. */
bool fence_register(void);

/* A full fence on every running thread of this process. */
void fence_heavy(void);
