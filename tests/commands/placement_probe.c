/* Run on the nodes a:2,b:2, it checks which teams have a placement and which share one. */
#include "base/error.h"
#include "boot/boot.h"
#include "p2p/core/team.h"

#undef NDEBUG
#include <assert.h>

int main(void)
{
    int listed[] = {3, 0, 2};
    struct team one_node = {.local = {2, 2, 1, NULL}}, world = {.local = {4, 0, 1, NULL}}, world_copy = world;
    struct team shuffled = {.local = {.size = 3, .processes = listed}}, shuffled_copy = shuffled, successor = shuffled;

    assert(boot_open() == OK);
    assert(!team_placement(&one_node));
    assert(team_placement(&world)->consecutive && team_placement(&world_copy) == world.placement);
    assert(!team_placement(&shuffled)->consecutive && team_placement(&shuffled_copy) == shuffled.placement);
    team_unplace(&shuffled);
    assert(shuffled_copy.placement->ranks[1] == 2);
    team_unplace(&shuffled_copy);

    /* Another list may come to lie at the same address. */
    listed[1] = 2, listed[2] = 0;
    assert(team_placement(&successor)->consecutive);
    team_unplace(&successor);
    team_unplace(&world);
    team_unplace(&world_copy);
    boot_close();
    return 0;
}
