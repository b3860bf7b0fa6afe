/* How much memory malloc has handed out. */
#pragma once

#include <malloc.h>

/* mallinfo2 came with glibc 2.33. The older call counts up to 4 GiB. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static inline long allocated(void)
{
    struct mallinfo heap = mallinfo();

    return (long)(unsigned)heap.uordblks + (unsigned)heap.hblkhd;
}

/* Without the blocks that are mapped by themselves, such as a provider's pools of packets. */
static inline long allocated_in_small_blocks(void)
{
    return (long)(unsigned)mallinfo().uordblks;
}
#pragma GCC diagnostic pop
