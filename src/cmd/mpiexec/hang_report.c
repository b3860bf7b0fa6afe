/* Puts the ranks' answers into words. Ranks whose words are the same share a line. */
#include "cmd/mpiexec/hang_report.h"

#include "base/text.h"
#include "cmd/mpiexec/output.h"
#include "cmd/mpiexec/placement.h"

enum {
    /* With more states than this, peers are given as distances if that makes fewer. */
    FEW_STATES = 8,
    STATE_LIMIT = 64,
    CYCLE_LIMIT = 12,
};

#define DETAIL "\n      "

/* No name can break a line or steer a terminal. */
static void name_print(struct text *text, const char *name, size_t limit)
{
    const unsigned char *bytes = (const unsigned char *)name;

    for (size_t i = 0, length = strnlen(name, limit); i < length; i++) {
        bool is_c1 = bytes[i] == 0xc2 && i + 1 < length && bytes[i + 1] >= 0x80 && bytes[i + 1] < 0xa0;

        i += is_c1;
        if (is_c1 || bytes[i] < ' ' || bytes[i] == 0x7f)
            text_print(text, "\\x%02x", bytes[i]);
        else
            text_print(text, "%s%c", bytes[i] == '"' || bytes[i] == '\\' ? "\\" : "", bytes[i]);
    }
}

static bool is_named(const struct fact *fact, const char *name)
{
    return !strncmp(fact->name, name, sizeof fact->name);
}

static void carrier_print(struct text *text, const struct fact *fact)
{
    const char *noun = fact->carrier == CARRIER_WINDOW ? "window" : fact->carrier ? "file" : "communicator";
    bool is_bare = !fact->carrier && (is_named(fact, "MPI_COMM_WORLD") || is_named(fact, "MPI_COMM_SELF"));

    if (!fact->communicator_size) {
        text_print(text, "a communicator that this rank does not have");
    } else if (!*fact->name) {
        text_print(text, "an unnamed %s of size %d", noun, fact->communicator_size);
    } else {
        if (fact->carrier)
            text_print(text, "the %s ", noun);
        text_print(text, "%s", is_bare ? "" : "\"");
        name_print(text, fact->name, sizeof fact->name);
        text_print(text, "%s", is_bare ? "" : "\"");
    }
}

/* Peers are counted from the rank `origin`, unless that is NO_RANK. */
static void envelope_print(struct text *text, const struct fact *fact, int origin)
{
    int half = placement.ranks / 2;

    if (fact->rank == FACT_ANY)
        text_print(text, "any rank");
    else if (origin != NO_RANK && fact->world_rank >= 0)
        text_print(text, "its own world rank %+d",
                   (fact->world_rank - origin + placement.ranks + half) % placement.ranks - half);
    else if (fact->world_rank >= 0 && fact->world_rank != fact->rank)
        text_print(text, "rank %d (world rank %d)", fact->rank, fact->world_rank);
    else
        text_print(text, "rank %d%s", fact->rank, fact->world_rank < 0 ? " (of another job)" : "");
    if (fact->carrier)
        text_print(text, " of ");
    else if (fact->tag == FACT_ANY)
        text_print(text, " with any tag on ");
    else
        text_print(text, " with tag %d on ", fact->tag);
    carrier_print(text, fact);
}

static void operation_print(struct text *text, const struct fact *fact, int origin)
{
    static const char *const misses[] = {[MISS_TAG] = "right peer, wrong tag",
                                         [MISS_COMMUNICATOR] = "right peer and tag, wrong communicator",
                                         [MISS_PEER] = "right tag, wrong peer"};

    if (fact->is_collective || (fact->carrier && fact->rank == FACT_ANY)) {
        text_print(text, "other ranks of ");
        carrier_print(text, fact);
        return;
    }
    if (!fact->carrier && fact->kind == FACT_RECEIVE)
        text_print(text, "a message from ");
    else if (!fact->carrier)
        text_print(text, fact->kind == FACT_SEND ? "a send of %llu bytes to " : "%llu bytes from ",
                   (unsigned long long)fact->bytes);
    envelope_print(text, fact, origin);
    if (fact->miss > MISS_NONE && fact->miss <= MISS_PEER)
        text_print(text, " (near miss: %s)", misses[fact->miss]);
}

/* Godwit's own messages are not told apart. */
static bool fact_repeats(const struct fact *fact, const struct fact *before)
{
    return fact->carrier == before->carrier && is_named(fact, before->name) &&
           (fact->is_collective ? before->is_collective : fact->carrier && fact->rank == before->rank);
}

static void facts_print(struct text *text, const struct answer *answer, int origin)
{
    for (uint32_t i = 0; i < answer->fact_count; i++) {
        const struct fact *fact = &answer->facts[i], *before = &answer->facts[i - !!i];

        if (fact->kind <= FACT_POLLS) {
            text_print(text, "%s%s ", i ? DETAIL "another thread: " : "",
                       fact->kind == FACT_POLLS ? "polling with" : "in");
            name_print(text, fact->name, sizeof fact->name);
        } else if (!fact_repeats(fact, before)) {
            text_print(text, "%s",
                       fact->kind == FACT_UNMATCHED ? DETAIL "unmatched: "
                       : !fact->is_awaited          ? DETAIL "also pending: "
                       : before->kind <= FACT_POLLS ? ", waiting for "
                                                    : DETAIL "and for ");
            operation_print(text, fact, origin);
        }
    }
    if (answer->more_operations)
        text_print(text, DETAIL "more pending operations: %u", answer->more_operations);
    if (answer->more_unmatched)
        text_print(text, DETAIL "more unmatched messages: %u", answer->more_unmatched);
    if (answer->throttling_at)
        text_print(text, DETAIL "throttling its senders: unmatched messages take %llu MiB, and memory is short",
                   (unsigned long long)answer->throttling_at >> 20);
    if (answer->other_threads)
        text_print(text, DETAIL "threads outside MPI: %u", answer->other_threads);
}

struct state {
    int rank;
    char *words;
};

static char *words_find(const struct answer *answer, int origin)
{
    static const char *const silences[] = {
        [RANK_IN_MPI] = "",
        [RANK_NEW] = "before MPI_Init",
        [RANK_OPENING] = "in MPI_Init, waiting for all ranks to call it",
        [RANK_ALONE] = "past MPI_Session_init; a communicator with others waits for all ranks to open MPI",
        [RANK_CLOSED] = "past MPI_Finalize",
        [RANK_COMPUTING] = "not waiting in MPI: computing",
        [RANK_ASLEEP] = "not waiting in MPI: asleep, or blocked in a system call",
        [RANK_STOPPED] = "stopped by a signal or a debugger",
    };
    struct text text = {0};

    text_print(&text, "%s",
               answer && answer->state <= RANK_STOPPED ? silences[answer->state] : "no word from the host");
    if (answer)
        facts_print(&text, answer, origin);
    return text.bytes;
}

static int states_compare(const void *left, const void *right)
{
    const struct state *a = left, *b = right;
    int order = strcmp(a->words, b->words);

    return order ? order : a->rank - b->rank;
}

/* Ranks that share their words. */
struct line {
    const struct state *states;
    int count;
};

static int lines_compare(const void *left, const void *right)
{
    return ((const struct line *)left)->states->rank - ((const struct line *)right)->states->rank;
}

/* Fills both arrays, and returns the number of lines. */
static int lines_find(struct answer *const answers[], bool is_relative, struct state states[], struct line lines[])
{
    int count = 0;

    for (int rank = 0; rank < placement.ranks; rank++) {
        free(states[rank].words);
        states[rank] = (struct state){rank, words_find(answers[rank], is_relative ? rank : NO_RANK)};
    }
    qsort(states, (size_t)placement.ranks, sizeof *states, states_compare);
    for (int i = 0; i < placement.ranks; i++) {
        if (!i || strcmp(states[i].words, states[i - 1].words) != 0)
            lines[count++] = (struct line){&states[i], 0};
        lines[count - 1].count++;
    }
    qsort(lines, (size_t)count, sizeof *lines, lines_compare);
    return count;
}

static void line_print(struct text *text, struct line line)
{
    int node = placement.places[line.states->rank].node;

    text_print(text, "\n  rank%s ", line.count > 1 ? "s" : "");
    for (int i = 0; i < line.count; i++) {
        int rank = line.states[i].rank;

        if (!i || line.states[i - 1].rank != rank - 1)
            text_print(text, "%s%d", i ? "," : "", rank);
        else if (i + 1 == line.count || line.states[i + 1].rank != rank + 1)
            text_print(text, "-%d", rank);
        if (placement.places[rank].node != node)
            node = NO_NODE;
    }
    if (node != NO_NODE && placement.node_count > 1) {
        text_print(text, " on ");
        name_print(text, placement.names[node], SIZE_MAX);
    }
    text_print(text, ": %s", line.states->words);
}

/* The next rank that an idle one waits for, from its fact `*cursor` on; or NO_RANK. */
static int awaited_next(const struct answer *answer, uint32_t *cursor)
{
    while (answer && answer->is_idle && *cursor < answer->fact_count) {
        const struct fact *fact = &answer->facts[(*cursor)++];

        if (fact->is_awaited && !fact->is_served && fact->world_rank >= 0 && fact->world_rank < placement.ranks)
            return fact->world_rank;
    }
    return NO_RANK;
}

static void path_print(struct text *text, const int path[], int length)
{
    text_print(text, "\n  cycle: rank %d waits for", path[0]);
    for (int i = 1; i < MIN(length, CYCLE_LIMIT); i++)
        text_print(text, " rank %d, which waits for", path[i]);
    if (length > CYCLE_LIMIT)
        text_print(text, " a chain of %d more, whose last waits for", length - CYCLE_LIMIT);
    text_print(text, " rank %d", path[0]);
}

/* A depth-first search, which prints the first cycle that it meets. */
static void cycle_print(struct text *text, struct answer *const answers[])
{
    struct visit {
        uint32_t cursor;
        int depth; /* from 1 while it is on the path, and otherwise 0 */
    } *visits = memory_zeroed((size_t)placement.ranks, sizeof *visits);
    int *path = memory_zeroed((size_t)placement.ranks, sizeof *path), length = 0;

    for (int start = 0; length || start < placement.ranks;) {
        int last = length ? path[length - 1] : NO_RANK;
        int next = length ? awaited_next(answers[last], &visits[last].cursor) : start++;

        if (next == NO_RANK) {
            visits[path[--length]].depth = 0;
        } else if (visits[next].depth) {
            path_print(text, path + visits[next].depth - 1, length - visits[next].depth + 1);
            break;
        } else {
            path[length++] = next;
            visits[next].depth = length;
        }
    }
    free(visits);
    free(path);
}

void hang_report_print(struct answer *const answers[])
{
    struct state *states = memory_zeroed((size_t)placement.ranks, sizeof *states);
    struct line *lines = memory_zeroed((size_t)placement.ranks, sizeof *lines);
    int relative_count = lines_find(answers, true, states, lines), count = lines_find(answers, false, states, lines);
    struct text text = {0};

    if (count > FEW_STATES && relative_count < count)
        count = lines_find(answers, true, states, lines);
    text_print(&text, "godwit: what the ranks are doing:");
    /* The odd one out is the likeliest culprit, so a rank that is not waiting is never left out. */
    for (int i = 0; i < count; i++) {
        const struct answer *answer = answers[lines[i].states->rank];

        if (i < STATE_LIMIT || !answer || answer->state != RANK_IN_MPI)
            line_print(&text, lines[i]);
    }
    if (count > STATE_LIMIT)
        text_print(&text, "\n  and more: the ranks are in %d different states", count);
    cycle_print(&text, answers);
    output_collect();
    output_note(text.bytes);
    for (int rank = 0; rank < placement.ranks; rank++)
        free(states[rank].words);
    free(states);
    free(lines);
    free(text.bytes);
}
