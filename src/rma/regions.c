/* Positions count from the window's base, which is address 0 in a dynamic one, and are too wide to overflow. */
#include "rma/regions.h"

#include "base/memory.h"
#include "datatype/buffer.h"

#include <string.h>

/* They are kept in order of `start`. */
struct region {
    uintptr_t start, end;
    uintptr_t reach; /* the greatest end among this one and those before it */
};

/* How many start at the position or before it. */
static size_t regions_up_to(const struct window *window, __int128 position)
{
    size_t low = 0, high = window->region_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (window->regions[middle].start <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void regions_measure(struct window *window, size_t first)
{
    for (size_t i = first; i < window->region_count; i++)
        window->regions[i].reach = MAX(window->regions[i].end, i ? window->regions[i - 1].reach : 0);
}

void region_attach(struct window *window, const void *base, int64_t size)
{
    size_t at = regions_up_to(window, (uintptr_t)base), later = window->region_count++ - at;
    struct region *regions = window->regions = memory_resize(window->regions, window->region_count, sizeof *regions);

    memmove(regions + at + 1, regions + at, later * sizeof *regions);
    regions[at] = (struct region){(uintptr_t)base, .end = (uintptr_t)base + (uintptr_t)size};
    regions_measure(window, at);
}

bool region_detach(struct window *window, const void *base)
{
    size_t after = regions_up_to(window, (uintptr_t)base);
    struct region *regions = window->regions;

    if (!after || regions[after - 1].start != (uintptr_t)base)
        return false;
    memmove(regions + after - 1, regions + after, (window->region_count-- - after) * sizeof *regions);
    regions_measure(window, after - 1);
    return true;
}

static bool regions_hold(const struct window *window, __int128 low, __int128 high)
{
    if (window->flavor != FLAVOR_DYNAMIC)
        return low >= 0 && high <= window->self->size;
    while (low < high) {
        size_t count = regions_up_to(window, low);

        if (!count || window->regions[count - 1].reach <= low)
            return false;
        low = window->regions[count - 1].reach;
    }
    return true;
}

static bool regions_hold_stride(const struct window *window, __int128 origin, const struct stride *stride)
{
    __int128 first = origin + stride->offset, last = first + (__int128)stride->spacing * (stride->count - 1);

    if (regions_hold(window, MIN(first, last), MAX(first, last) + stride->bytes))
        return true;
    /* The gaps need not be attached. */
    for (uint32_t run = 0; run < stride->count; run++, first += stride->spacing)
        if (!regions_hold(window, first, first + stride->bytes))
            return false;
    return true;
}

bool regions_locate(const struct window *window, int64_t displacement, int64_t shift, struct spread *spread)
{
    __int128 origin = (__int128)displacement * window->self->unit + shift;

    spread->base = address_add(window->self->base, (int64_t)origin);
    for (size_t i = 0; i < spread->count; i++)
        if (!regions_hold_stride(window, origin, &spread->strides[i]))
            return false;
    return spread->count || regions_hold(window, origin, origin + spread->bytes);
}
