#include "io/view.h"

#include "base/error.h"

#include <inttypes.h>

/* The standard names no class for these faults. Programs have come to expect this one. */
static int check_tile(const struct view *view, bool writable)
{
    const struct datatype *tile = view->tile;

    if (!tile->size)
        return OK;
    if (tile->true_lb < 0 || tile->extent < 0 || view->survey.order == RUNS_FALL)
        return FAIL(ERR_IO, "the filetype's displacements are negative or fall. List them in rising order, from 0 up.");
    if (writable && view->survey.order == RUNS_OVERLAP)
        return FAIL(ERR_IO, "parts of the filetype overlap. Keep them apart, or open the file with MPI_MODE_RDONLY.");
    if (tile->size % view->unit)
        return FAIL(ERR_TYPE, "the filetype does not hold a whole number of etypes. Build it from the etype.");
    return OK;
}

int view_init(struct view *view, int64_t displacement, struct datatype *etype, struct datatype *filetype,
              struct datarep *rep, bool writable)
{
    struct datatype *unit;

    *view = (struct view){displacement, etype, filetype, .rep = rep};
    TRY(datarep_type(rep, etype, &unit));
    view->unit = MAX(unit->size, 1);
    datatype_release(unit);
    TRY(datarep_type(rep, filetype, &view->tile));
    datatype_retain(etype);
    datatype_retain(filetype);
    view->survey = strips_survey(&view->tile->shape);

    int error = check_tile(view, writable);

    if (error)
        view_clear(view);
    return error;
}

void view_clear(struct view *view)
{
    datatype_release(view->etype);
    datatype_release(view->filetype);
    datatype_release(view->tile);
}

int view_position(const struct view *view, int64_t index, int64_t bytes, int64_t *position)
{
    const struct datatype *tile = view->tile;
    __int128 end = (__int128)index * view->unit + MAX(bytes, 1);

    if (index < 0)
        return FAIL(ERR_ARG, "the offset %" PRId64 " is negative. Pass 0 or more.", index);
    if (end > OFFSET_LIMIT ||
        (tile->size &&
         (end - 1) / tile->size * tile->extent + view->displacement + tile->true_lb + tile->true_extent > OFFSET_LIMIT))
        return FAIL(ERR_ARG, "from offset %" PRId64 " the view reaches past byte 2^62. Check the offset and the view.",
                    index);
    *position = index * view->unit;
    return OK;
}

int64_t view_offset(const struct view *view, int64_t position)
{
    return view->displacement + (view->tile->size ? strips_locate(view->tile, position) : 0);
}

int64_t view_runs(const struct view *view, int64_t bytes)
{
    return 1 + (view->tile->contiguous ? 0 : (int64_t)((__int128)bytes * view->survey.runs / view->tile->size));
}

bool view_rises(const struct view *view, int64_t position, int64_t bytes)
{
    const struct datatype *tile = view->tile;

    return view->survey.order == RUNS_APART &&
           (tile->extent >= tile->true_extent || position % tile->size + bytes <= tile->size);
}

int64_t view_reach(const struct view *view, int64_t low, int64_t high, int64_t offset)
{
    if (low == high || view_offset(view, low) >= offset)
        return low;
    if (view_offset(view, high - 1) < offset)
        return high;
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;

        *(view_offset(view, middle) < offset ? &low : &high) = middle;
    }
    return high;
}

int64_t view_index(const struct view *view, int64_t offset)
{
    const struct datatype *tile = view->tile;
    __int128 tiles = tile->extent ? MAX(offset - view->displacement, 0) / tile->extent + 1 : 1;

    return (view_reach(view, 0, (int64_t)MIN(tiles * tile->size, OFFSET_LIMIT), offset) + view->unit - 1) / view->unit;
}
