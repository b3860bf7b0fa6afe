#include "base/copy.h"

#include "base/compiler.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

enum { UNCACHED_LEAST = 2 << 20 };

static __attribute__((target("avx2"))) void copy_by_vectors(__m256i_u *out, const __m256i_u *in, size_t bytes)
{
    for (; bytes >= CACHE_LINE; bytes -= CACHE_LINE, in += 2, out += 2) {
        __m256i low = in[0], high = in[1];

        /* Keeps the compiler from turning the loop back into memcpy. */
        __asm__("" : "+x"(low), "+x"(high));
        out[0] = low;
        out[1] = high;
    }
    memcpy(out, in, bytes);
}

void copy_piece(void *to, const void *from, size_t bytes, size_t whole)
{
    /* For a piece memcpy uses a string instruction. On AMD's cores that is the faster only while the data is cached. */
    if (whole >= UNCACHED_LEAST && __builtin_cpu_is("amd") && __builtin_cpu_supports("avx2"))
        copy_by_vectors(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

void copy_past_caches(void *to, const void *from, size_t bytes)
{
    __m128i *out = to;
    const __m128i *in = from;

    for (; bytes >= CACHE_LINE; bytes -= CACHE_LINE)
#pragma GCC unroll 4
        for (size_t part = 0; part < CACHE_LINE / sizeof *out; part++)
            _mm_stream_si128(out++, _mm_loadu_si128(in++));
    memcpy(out, in, bytes);
}

void copy_past_caches_end(void)
{
    _mm_sfence();
}
#else
void copy_piece(void *to, const void *from, size_t bytes, size_t whole)
{
    (void)whole;
    memcpy(to, from, bytes);
}

void copy_past_caches(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

void copy_past_caches_end(void)
{
}
#endif
