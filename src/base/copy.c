#include "base/copy.h"

#ifdef __x86_64__
#include <immintrin.h>

/* So much data has seldom all been in the core's own caches. */
enum { UNCACHED_LEAST = 1 << 20 };

/* In a shorter piece, each strand would end before its prefetcher had got going. */
enum { STRANDS_LEAST = 16 << 10 };

static __attribute__((target("avx2"))) void copy_in_vectors(void *to, const void *from, size_t bytes)
{
    __m256i_u *out = to;
    const __m256i_u *in = from;

    for (; bytes >= CACHE_LINE; bytes -= CACHE_LINE, in += 2, out += 2) {
        __m256i first = in[0], second = in[1];

        out[0] = first;
        out[1] = second;
    }
    memcpy(out, in, bytes);
}

/* Prefetchers stop at the end of each page. Copying several strands in step keeps them busy across those gaps. */
static __attribute__((target("avx2"))) void copy_in_strands(char *to, const char *from, size_t bytes)
{
    enum { STRANDS = 4, LOOK_AHEAD = 256 };
    size_t strand = bytes / STRANDS / CACHE_LINE * CACHE_LINE, most = strand * STRANDS;

    for (size_t first = 0; first < strand; first += CACHE_LINE) {
        for (size_t at = first; at < most; at += strand) {
            const __m256i_u *in = (const __m256i_u *)(from + at);
            __m256i_u *out = (__m256i_u *)(to + at);

            __builtin_prefetch(from + at + LOOK_AHEAD);
            out[0] = in[0];
            out[1] = in[1];
        }
    }
    memcpy(to + most, from + most, bytes - most);
}

/* memcpy would take the string instruction, which on some CPUs is half as fast for lines that are not in the core's own
 * cache. A plain loop has no such hole. */
void copy_piece(void *to, const void *from, size_t bytes, size_t whole)
{
    if (!__builtin_cpu_supports("avx2"))
        memcpy(to, from, bytes);
    else if (whole >= UNCACHED_LEAST)
        copy_in_strands(to, from, bytes);
    else
        copy_in_vectors(to, from, bytes);
}

void copy_distant_piece(void *to, const void *from, size_t bytes, size_t whole)
{
    copy_piece(to, from, bytes, bytes >= STRANDS_LEAST ? UNCACHED_LEAST : whole);
}

void copy_nontemporal(void *to, const void *from, size_t bytes, size_t whole)
{
    __m128i *out = to;
    const __m128i *in = from;

    for (; bytes >= CACHE_LINE; bytes -= CACHE_LINE) {
        if (whole >= UNCACHED_LEAST)
            __builtin_prefetch((const char *)in + PAGE_BYTES / 2);
#pragma GCC unroll 4
        for (size_t part = 0; part < CACHE_LINE / sizeof *out; part++)
            _mm_stream_si128(out++, _mm_loadu_si128(in++));
    }
    memcpy(out, in, bytes);
}

void copy_nontemporal_end(void)
{
    _mm_sfence();
}
#else
void copy_piece(void *to, const void *from, size_t bytes, size_t whole)
{
    (void)whole;
    memcpy(to, from, bytes);
}

void copy_distant_piece(void *to, const void *from, size_t bytes, size_t whole)
{
    copy_piece(to, from, bytes, whole);
}

void copy_nontemporal(void *to, const void *from, size_t bytes, size_t whole)
{
    copy_piece(to, from, bytes, whole);
}

void copy_nontemporal_end(void)
{
}
#endif
