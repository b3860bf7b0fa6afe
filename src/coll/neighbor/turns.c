#include "coll/neighbor/turns.h"

#include "base/memory.h"

/* Sends past this many in a phase keep the plan's order. */
enum { TURNS = 64 };

/* The end of the run of passages that share a phase and a direction. */
static int run_end(const struct plan *plan, int first)
{
    int end = first;

    while (end < plan->passage_count && plan->passages[end].phase == plan->passages[first].phase &&
           plan->passages[end].sending == plan->passages[first].sending)
        end++;
    return end;
}

static uint64_t bit_of(int turn)
{
    return turn < TURNS ? UINT64_C(1) << turn : 0;
}

struct turn *turns_begin(const struct plan *plan)
{
    struct turn *turns = memory_zeroed((size_t)plan->passage_count, sizeof *turns);

    for (int first = 0, end; first < plan->passage_count; first = end) {
        end = run_end(plan, first);
        for (int i = first; i < end; i++)
            turns[i].turn = i - first;
    }
    return turns;
}

void turns_judge(const struct plan *plan, struct turn *turns)
{
    for (int first = 0, end; first < plan->passage_count; first = end) {
        uint64_t taken = 0;

        end = run_end(plan, first);
        if (plan->passages[first].sending)
            continue;
        for (int i = first; i < end; i++) {
            turns[i].clashes = (taken & bit_of(turns[i].turn)) != 0;
            taken |= bit_of(turns[i].turn);
        }
        for (int i = first; i < end; i++)
            turns[i].taken = taken;
    }
}

/* How many clashes the two would be spared by trading turns, as far as their receivers have told. */
static int trade_gain(const struct turn *a, const struct turn *b)
{
    return a->clashes + b->clashes - ((a->taken & bit_of(b->turn)) != 0) - ((b->taken & bit_of(a->turn)) != 0);
}

static void run_trade(struct turn *run, int count, int round)
{
    uint64_t traded = 0;

    for (int i = 0; i < count; i++) {
        int best = -1, most = 0;

        /* The search starts at a different place in each round, so that rivals for one free turn part ways. */
        for (int step = 1; step < count && run[i].clashes && !(traded & bit_of(i)); step++) {
            int other = (i + 1 + (step + round) % (count - 1)) % count;

            if (!(traded & bit_of(other)) && trade_gain(&run[i], &run[other]) > most) {
                most = trade_gain(&run[i], &run[other]);
                best = other;
            }
        }
        if (best >= 0) {
            int32_t turn = run[i].turn;

            run[i].turn = run[best].turn;
            run[best].turn = turn;
            traded |= bit_of(i) | bit_of(best);
        }
    }
}

void turns_trade(const struct plan *plan, struct turn *turns, int round)
{
    for (int first = 0, end; first < plan->passage_count; first = end) {
        end = run_end(plan, first);
        if (plan->passages[first].sending)
            run_trade(turns + first, MIN(end - first, TURNS), round);
    }
}

void turns_apply(struct plan *plan, const struct turn *turns, uint32_t *slots)
{
    size_t count = (size_t)plan->passage_count;
    struct passage *passages = memory_copy(plan->passages, count * sizeof *passages);
    uint32_t *old_slots = memory_copy(slots, count * sizeof *slots);

    for (int first = 0, end; first < plan->passage_count; first = end) {
        end = run_end(plan, first);
        for (int i = first; i < end && passages[first].sending; i++) {
            plan->passages[first + turns[i].turn] = passages[i];
            slots[first + turns[i].turn] = old_slots[i];
        }
    }
    free(passages);
    free(old_slots);
}
