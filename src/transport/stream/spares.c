#include "transport/stream/spares.h"

#include "base/memory.h"

/* Two serve a stream in each direction. That caps the pool at 448 KiB. */
enum { SIZES = 10, KEPT_OF_EACH_SIZE = 2 };

_Static_assert(SPARE_LEAST << (SIZES - 1) >= SPARE_MOST, "every size has a shelf");

static struct shelf {
    int count;
    uint8_t *buffers[KEPT_OF_EACH_SIZE];
} shelves[SIZES];

static struct shelf *shelf_for(size_t bytes)
{
    return &shelves[bytes <= SPARE_LEAST ? 0 : 64 - __builtin_clzll((bytes - 1) / SPARE_LEAST)];
}

/* Blocks that malloc puts side by side lie 16 bytes apart in their pages, and Zen 3 copies between such very slowly. */
uint8_t *spare_take(size_t bytes)
{
    struct shelf *shelf = shelf_for(bytes);

    return shelf->count ? shelf->buffers[--shelf->count] : memory_aligned(spare_capacity(bytes));
}

void spare_give_back(uint8_t *buffer, size_t bytes)
{
    struct shelf *shelf = shelf_for(bytes);

    if (shelf->count < KEPT_OF_EACH_SIZE)
        shelf->buffers[shelf->count++] = buffer;
    else
        free(buffer);
}
