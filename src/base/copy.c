#include "base/copy.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

/* A message this long has seldom all been in the core's own caches. */
enum { UNCACHED_LEAST = 1 << 20 };

/* Prefetchers stop at the end of each page. Copying several strands in step keeps them busy across those gaps. */
static void copy_in_strands(char *to, const char *from, size_t bytes)
{
    enum { STRANDS = 4, LOOK_AHEAD = 256 };
    size_t strand = bytes / STRANDS / CACHE_LINE * CACHE_LINE, most = strand * STRANDS;

    for (size_t first = 0; first < strand; first += CACHE_LINE) {
        for (size_t at = first; at < most; at += strand) {
            __builtin_prefetch(from + at + LOOK_AHEAD);
            memcpy(to + at, from + at, CACHE_LINE);
        }
    }
    memcpy(to + most, from + most, bytes - most);
}

void copy_piece(void *to, const void *from, size_t bytes, size_t whole)
{
    if (whole >= UNCACHED_LEAST)
        copy_in_strands(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

#ifdef __x86_64__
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
void copy_nontemporal(void *to, const void *from, size_t bytes, size_t whole)
{
    copy_piece(to, from, bytes, whole);
}

void copy_nontemporal_end(void)
{
}
#endif
