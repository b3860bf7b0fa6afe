/* Short names for the compiler's hints. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define FLATTENED __attribute__((flatten))
/* For a large variable that most jobs leave alone. The linker sorts by alignment, so the others share few pages. */
#define SET_APART _Alignas(256)
#define PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

#if defined(__has_feature) && !defined(__SANITIZE_THREAD__)
#if __has_feature(thread_sanitizer)
#define THREAD_SANITIZER
#endif
#elif defined(__SANITIZE_THREAD__)
#define THREAD_SANITIZER
#endif

#define CPU_LIMIT 8192 /* the most that Linux can be built for */
#define CACHE_LINE 64
#define PAGE_BYTES 4096 /* or more */
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* `unit` is a power of two. */
static inline size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

/* Asks for a cache line that is about to be written. */
static inline void prefetch_for_write(const void *address)
{
#if defined(__x86_64__)
    /* The builtin gives this only with -mprfchw, although any x86-64 core accepts it. */
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* Tells the core that this is a spin loop. */
static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb"); /* yield takes no time on a core that has one thread */
#endif
}
