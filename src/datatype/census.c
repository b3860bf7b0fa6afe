#include "datatype/recipe.h"

/* Each number of a recipe leads to at most one piece of a layout, and the place where that starts. */
enum { BYTES_FOR_A_NUMBER = sizeof(int64_t) + sizeof(struct piece) + sizeof(int64_t) };

struct census census_begin(size_t most)
{
    static uint64_t taken;

    return (struct census){++taken, 0, most};
}

void census_add(struct census *census, struct datatype *type)
{
    if (!type || type->predefined || type->census == census->number)
        return;

    const struct recipe *recipe = type->recipe;

    type->census = census->number;
    census->bytes += sizeof *type + (size_t)(recipe->number_count + recipe->type_count) * BYTES_FOR_A_NUMBER;
    for (int64_t i = 0; i < recipe->type_count && census->bytes < census->most; i++)
        census_add(census, recipe->types[i]);
}
