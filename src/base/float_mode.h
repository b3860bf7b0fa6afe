/* A thread's floating-point mode: rounding, flushing to zero, precision and traps. Arithmetic that is done for a
 * call after it has returned, or in another process, runs in the mode of that call:
 *
 *     float_mode own = float_mode_enter(operation->mode);
 *     ...
 *     float_mode_enter(own);
 *
 * <fenv.h> would save the status flags too, at a hundred times the cost. */
#pragma once

#include "base/compiler.h"

/* 0 is the mode in which a program starts. */
typedef uint32_t float_mode;

#if defined(__x86_64__)

/* The x87 control word, which long double obeys, lies above the control bits of MXCSR. */
enum { MXCSR_FLAGS = 0x3f, FLOAT_MODE_INITIAL = 0x37f << 16 | 0x1f80, FLOAT_MODE_TRAPS = 0x3f << 16 | 0x1f80 };

static inline float_mode float_mode_get(void)
{
    uint32_t sse;
    uint16_t x87;

    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
    return ((uint32_t)x87 << 16 | (sse & 0xffff & ~MXCSR_FLAGS)) ^ FLOAT_MODE_INITIAL;
}

static inline void float_mode_set(float_mode mode)
{
    uint16_t x87 = (mode ^ FLOAT_MODE_INITIAL) >> 16, raised;
    uint32_t sse;

    __asm__ volatile("stmxcsr %0; fnstsw %1" : "=m"(sse), "=m"(raised));
    /* The x87 would trap at once on a flag that was raised while its trap was off. */
    if (raised & ~x87 & MXCSR_FLAGS) {
        sse |= raised & MXCSR_FLAGS;
        __asm__ volatile("fnclex");
    }
    sse = (sse & MXCSR_FLAGS) | ((mode ^ FLOAT_MODE_INITIAL) & 0xffff);
    __asm__ volatile("ldmxcsr %0; fldcw %1" : : "m"(sse), "m"(x87) : "memory");
}

#elif defined(__aarch64__)

enum { FLOAT_MODE_TRAPS = 0x9f00 };

static inline float_mode float_mode_get(void)
{
    uint64_t control;

    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return (float_mode)control;
}

static inline void float_mode_set(float_mode mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode) : "memory");
}

#else
#error "Godwit knows the floating-point modes of x86-64 and AArch64 only."
#endif

/* For work in another process, which must not be ended by this one's traps. */
static inline float_mode float_mode_without_traps(float_mode mode)
{
    return mode & ~(float_mode)FLOAT_MODE_TRAPS;
}

/* Gives the mode that was in force. */
static inline float_mode float_mode_enter(float_mode mode)
{
    float_mode before = float_mode_get();

    if (UNLIKELY(mode != before))
        float_mode_set(mode);
    return before;
}

/* As entering `before` again, for code that cannot have changed the mode and must not pay to read it. */
static inline void float_mode_leave(float_mode entered, float_mode before)
{
    if (UNLIKELY(entered != before))
        float_mode_set(before);
}
