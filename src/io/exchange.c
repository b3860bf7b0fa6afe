/* Collective accesses in two phases. The file is cut into windows, dealt in turn to a few ranks, the aggregators. In a
 * round each of them serves one window:
 *
 *     all ranks     tell each aggregator how much they have in its window, and where they go on after this round
 *     all ranks     send it their strips there, and if writing their data
 *     aggregator    writes what the strips cover, in runs as long as they join into; or reads, and sends the data
 *
 * So memory is bounded by the windows, and a round begins at the first window that anybody needs. The last round has
 * only its first step, which tells everyone whether and where the file failed.
 *
 * A write never reads and never touches a byte that no rank gave. If pieces are long, sparse or not interleaved, an
 * exchange would gain nothing, and each rank goes to the file alone. */
#include "base/memory.h"
#include "io/access.h"
#include "io/cache.h"
#include "io/length.h"
#include "io/worker.h"

#include <errno.h>
#include <string.h>

enum {
    LONG_PIECE = 128 << 10, /* a system call for each costs less than copying it between ranks */
    LONG_ACCESS = 1 << 20,  /* listing or packing this much would hold up progress */
    SPARSE_GAP = 16 << 10,  /* between pieces, on average, beyond which few of them would join */
};

#define NOWHERE INT64_MAX

/* What a rank says of its whole access. */
struct claim {
    int64_t offset, end, bytes;
    int64_t runs; /* an estimate; negative if its offsets do not rise */
};

/* What a rank tells another in each round. */
struct notice {
    int64_t strips, bytes; /* in the receiver's window */
    int64_t onward;        /* the sender's first offset beyond this round */
    int64_t stop, failure; /* the offset at which its window fell short in the last round, and the errno */
};

/* One rank's part of one window, at either end. */
struct share {
    struct strips strips;
    int64_t first; /* in the packed form of its owner's data */
    char *packed;  /* a copy of the data, if one is needed */
    int64_t room;  /* in that, at its owner's end */
};

struct exchange {
    struct claim *claims;
    struct notice *told, *heard; /* by rank */
    struct share *mine;          /* by aggregator */
    struct share *theirs;        /* by rank; their strips and data lie in the inbox */
    int own;                     /* this rank's number as an aggregator, or -1 */
    int64_t start;               /* the first offset that any rank has left */
    int64_t listed;              /* bytes of this rank's data in the rounds so far */
    int64_t stop, failure, limit;
    char *window, *covered; /* from `low` to `high`, and a byte for each unit of that */
    char *inbox;
    int64_t window_room, covered_room, inbox_room, low, high;
};

static struct team *team_of(const struct access *access)
{
    return &access->file->comm->team;
}

/* They are spread evenly over the ranks, taken node by node. */
static int aggregator_rank(const struct access *access, int64_t aggregator)
{
    struct team *team = team_of(access);
    const struct placement *placement = team_placement(team);
    int place = (int)(aggregator * team->local.size / access->hints.aggregators);

    return placement ? placement->ranks[place] : place;
}

static char *reserve(char **block, int64_t *room, int64_t bytes)
{
    if (bytes > *room) {
        free(*block);
        *block = memory_resize(NULL, 1, *room = bytes);
    }
    return *block;
}

/* These go around work on this rank's own data. */
static void unlock_if_long(const struct access *access)
{
    if (access->stretch.bytes > LONG_ACCESS)
        worker_unlock();
}

static void relock_if_long(const struct access *access)
{
    if (access->stretch.bytes > LONG_ACCESS)
        worker_relock();
}

static void exchange_end(struct access *access, access_stage *then)
{
    struct exchange *exchange = access->exchange;

    for (int64_t i = 0; exchange->mine && i < access->hints.aggregators; i++) {
        free(exchange->mine[i].strips.items);
        free(exchange->mine[i].packed);
    }
    free(exchange->mine);
    free(exchange->theirs);
    free(exchange->inbox);
    free(exchange->claims);
    free(exchange->told);
    free(exchange->heard);
    free(exchange->window);
    free(exchange->covered);
    free(exchange);
    access->next = then;
}

/* ---- an aggregator's window ---- */

static const struct strips *strips_from(const struct access *access, int rank)
{
    const struct exchange *exchange = access->exchange;

    return rank == team_of(access)->rank ? &exchange->mine[exchange->own].strips : &exchange->theirs[rank].strips;
}

/* Finds the part that is used. Returns the logarithm of the largest power of two that divides every edge in it. */
static int window_measure(struct access *access)
{
    struct exchange *exchange = access->exchange;
    int64_t edges = OFFSET_LIMIT;

    exchange->low = NOWHERE;
    exchange->high = 0;
    for (int rank = 0; rank < team_of(access)->local.size; rank++) {
        const struct strips *strips = strips_from(access, rank);

        for (int64_t i = 0; i < strips->count; i++) {
            exchange->low = MIN(exchange->low, strips->items[i].offset);
            exchange->high = MAX(exchange->high, strip_end(&strips->items[i]));
            edges |= strips->items[i].offset | strips->items[i].stride | strips->items[i].bytes;
        }
    }
    return __builtin_ctzll(edges);
}

/* Between the window and every rank's data. This rank's own needs no copy in between. */
static void window_copy(struct access *access)
{
    struct exchange *exchange = access->exchange;

    for (int rank = 0; rank < team_of(access)->local.size; rank++) {
        bool own = rank == team_of(access)->rank;

        if (exchange->heard[rank].bytes)
            strips_copy(strips_from(access, rank), access->call.way, exchange->window, exchange->low,
                        own ? access->stretch.data : buffer_of_bytes(exchange->theirs[rank].packed, 0),
                        own ? exchange->mine[exchange->own].first : 0);
    }
}

static bool window_move(struct access *access, int64_t offset, int64_t bytes)
{
    struct exchange *exchange = access->exchange;
    struct outcome done = disk_move_run(&access->file->disk, access->call.way,
                                        exchange->window + (offset - exchange->low), offset, bytes, exchange->limit);

    if (done.bytes == bytes)
        return true;
    exchange->stop = offset + done.bytes;
    exchange->failure = done.failure;
    return false;
}

static void cover(char *covered, int64_t origin, int shift, struct strip strip)
{
    char *place = covered + ((strip.offset - origin) >> shift);
    int64_t stride = strip.stride >> shift, units = strip.bytes >> shift;

    for (int64_t run = 0; run < strip.count; run++)
        if (units == 1)
            place[run * stride] = true;
        else
            memset(place + run * stride, true, units);
}

/* Ranks may overlap, so adding up their bytes would not show that there are no holes. */
static void window_write(struct access *access, int shift)
{
    struct exchange *exchange = access->exchange;
    int64_t units = (exchange->high - exchange->low) >> shift;
    char *covered = memset(reserve(&exchange->covered, &exchange->covered_room, units + 1), false, units + 1);

    for (int rank = 0; rank < team_of(access)->local.size; rank++) {
        const struct strips *strips = strips_from(access, rank);

        for (int64_t i = 0; i < strips->count; i++)
            cover(covered, exchange->low, shift, strips->items[i]);
    }
    window_copy(access);
    exchange->limit = disk_limit(&access->file->disk);
    for (char *run = covered, *end; run; run = memchr(end, true, covered + units - end)) {
        end = rawmemchr(run, false);
        if (!window_move(access, exchange->low + ((run - covered) << shift), (end - run) << shift))
            return;
    }
}

/* Accesses were cut to the file's length, so this falls short only if the file fails or shrinks. */
static void window_read(struct access *access)
{
    struct exchange *exchange = access->exchange;

    if (!window_move(access, exchange->low, exchange->high - exchange->low))
        memset(exchange->window + (exchange->stop - exchange->low), 0, exchange->high - exchange->stop);
    window_copy(access);
}

static void window_serve(struct access *access)
{
    struct exchange *exchange = access->exchange;
    struct file *file = access->file;
    int shift = window_measure(access);

    if (exchange->low == NOWHERE)
        return;
    reserve(&exchange->window, &exchange->window_room, exchange->high - exchange->low);
    if (file->cached &&
        (exchange->failure = range_enter(&file->disk, access->call.way, exchange->low, exchange->high, false))) {
        exchange->stop = exchange->low;
        return;
    }
    if (access->call.way == WRITING)
        window_write(access, shift);
    else
        window_read(access);
    if (file->cached)
        range_leave(&file->disk);
}

/* ---- rounds ---- */

static access_stage round_begin;

/* Appends the messages that carry data, between this rank and the aggregators, and between it and those it serves. */
static void data_build(struct access *access, struct sched *s)
{
    struct exchange *exchange = access->exchange;
    struct buffer data = access->stretch.data;
    bool writing = access->call.way == WRITING;

    for (int rank = 0; rank < s->size; rank++)
        if (rank != s->rank && exchange->heard[rank].bytes)
            (writing ? sched_recv : sched_send)(
                s, buffer_of_bytes(exchange->theirs[rank].packed, exchange->heard[rank].bytes), rank);
    for (int64_t i = 0; i < access->hints.aggregators; i++) {
        struct share *share = &exchange->mine[i];
        int rank = aggregator_rank(access, i);
        int64_t bytes = exchange->told[rank].bytes;

        if (rank == s->rank || !bytes)
            continue;

        char *packed = buffer_is_direct(data) ? address_add(buffer_start(data), share->first)
                                              : reserve(&share->packed, &share->room, bytes);

        if (writing && !buffer_is_direct(data)) {
            unlock_if_long(access);
            buffer_pack(data, share->first, packed, bytes);
            relock_if_long(access);
        }
        (writing ? sched_send : sched_recv)(s, buffer_of_bytes(packed, bytes), rank);
    }
}

static void round_unpack(struct access *access)
{
    struct exchange *exchange = access->exchange;

    unlock_if_long(access);
    for (int64_t i = 0; i < access->hints.aggregators && !buffer_is_direct(access->stretch.data); i++)
        if (i != exchange->own)
            buffer_unpack(access->stretch.data, exchange->mine[i].first, exchange->mine[i].packed,
                          exchange->told[aggregator_rank(access, i)].bytes);
    relock_if_long(access);
    access->next = round_begin;
}

static void round_serve(struct access *access)
{
    struct sched s;

    if (access->exchange->own >= 0) {
        worker_unlock();
        window_serve(access);
        worker_relock();
    }
    if (access->call.way == WRITING) {
        access->next = round_begin;
        return;
    }
    sched_init(&s, team_of(access));
    data_build(access, &s);
    access_talk(access, &s, round_unpack);
}

static struct buffer strips_buffer(const struct strips *strips)
{
    return buffer_of_bytes(strips->items, strips->count * sizeof *strips->items);
}

/* Whole cache lines, so that the next rank's strips are aligned. */
static int64_t notice_room(const struct notice *notice)
{
    return (notice->strips * (int64_t)sizeof(struct strip) + notice->bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

/* Ranks may take turns to fill the window, so room of their own would add up to a window for each. */
static void inbox_divide(struct exchange *exchange, const struct team *team)
{
    int64_t bytes = 0;

    for (int rank = 0; rank < team->local.size; rank++)
        bytes += rank == team->rank ? 0 : notice_room(&exchange->heard[rank]);

    char *next = reserve(&exchange->inbox, &exchange->inbox_room, bytes);

    for (int rank = 0; rank < team->local.size; rank++) {
        struct share *share = &exchange->theirs[rank];

        share->strips.count = rank == team->rank ? 0 : exchange->heard[rank].strips;
        if (!share->strips.count)
            continue;
        share->strips.items = (void *)next;
        share->packed = next + share->strips.count * sizeof(struct strip);
        next += notice_room(&exchange->heard[rank]);
    }
}

static void round_send(struct access *access)
{
    struct exchange *exchange = access->exchange;
    struct sched s;

    sched_init(&s, team_of(access));
    inbox_divide(exchange, s.team);
    for (int rank = 0; rank < s.size; rank++)
        if (exchange->theirs[rank].strips.count)
            sched_recv(&s, strips_buffer(&exchange->theirs[rank].strips), rank);
    for (int64_t i = 0; i < access->hints.aggregators; i++)
        if (i != exchange->own && exchange->mine[i].strips.count)
            sched_send(&s, strips_buffer(&exchange->mine[i].strips), aggregator_rank(access, i));
    if (access->call.way == WRITING)
        data_build(access, &s);
    access_talk(access, &s, round_serve);
}

/* Everything before the first offset that failed has been moved, which gives each rank its count. */
static void round_review(struct access *access)
{
    struct exchange *exchange = access->exchange;
    const struct stretch *stretch = &access->stretch;
    struct notice all = {.onward = NOWHERE, .stop = NOWHERE};

    for (int rank = 0; rank < team_of(access)->local.size; rank++) {
        const struct notice *heard = &exchange->heard[rank];

        all.onward = MIN(all.onward, heard->onward);
        if (heard->stop < all.stop) {
            all.stop = heard->stop;
            all.failure = heard->failure;
        }
    }
    if (all.stop == NOWHERE && exchange->start != NOWHERE) {
        exchange->start = all.onward;
        access->next = round_send;
        return;
    }
    access->moved =
        view_reach(stretch->view, stretch->position, stretch->position + stretch->bytes, all.stop) - stretch->position;
    access_note_failure(access, (int)all.failure);
    exchange_end(access, access_finish);
}

static void round_begin(struct access *access)
{
    struct exchange *exchange = access->exchange;
    const struct stretch *stretch = &access->stretch;
    const struct view *view = stretch->view;
    int64_t position = stretch->position + exchange->listed, end = stretch->position + stretch->bytes;
    int64_t aggregators = access->hints.aggregators, first = exchange->start / access->hints.window;
    struct sched s;

    unlock_if_long(access);
    for (int64_t window = first; exchange->start != NOWHERE && window < first + aggregators; window++) {
        struct share *share = &exchange->mine[window % aggregators];
        int64_t bytes = view_reach(view, position, end, (window + 1) * access->hints.window) - position;

        share->first = position - stretch->position;
        strips_list(&share->strips, view->tile, view->displacement, position, bytes);
        exchange->told[aggregator_rank(access, window % aggregators)] =
            (struct notice){share->strips.count, .bytes = bytes};
        position += bytes;
    }
    relock_if_long(access);
    exchange->listed = position - stretch->position;

    int64_t onward = position < end ? view_offset(view, position) : NOWHERE;

    sched_init(&s, team_of(access));
    for (struct notice *notice = exchange->told; notice < exchange->told + s.size; notice++)
        *notice = (struct notice){notice->strips, notice->bytes, onward, exchange->stop, exchange->failure};
    coll_build(&s, &(struct coll_args){.kind = COLL_ALLTOALL,
                                       .send.data = buffer_of_bytes(exchange->told, sizeof(struct notice)),
                                       .recv.data = buffer_of_bytes(exchange->heard, sizeof(struct notice))});
    access_talk(access, &s, round_review);
}

/* ---- the choice ---- */

static int claim_compare(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;

    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Sorts the claims. Ranks that all want the same bytes go alone too, or an aggregator would hold a copy for each. */
static bool exchange_pays(struct claim *claims, int count, bool *brief)
{
    __int128 bytes = 0, runs = 0;
    int64_t end = 0;
    bool interleaved = false, scattered = false;

    qsort(claims, count, sizeof *claims, claim_compare);
    for (int i = 0; i < count && claims[i].bytes; i++) {
        if (claims[i].runs < 0)
            return false;
        interleaved |= claims[i].offset < end;
        scattered |= claims[i].runs > 1;
        end = MAX(end, claims[i].end);
        bytes += claims[i].bytes;
        runs += claims[i].runs;
    }

    __int128 span = end - claims[0].offset;

    *brief = access_is_brief(bytes, runs);
    return interleaved && scattered && bytes < runs * LONG_PIECE && span <= 2 * bytes + runs * SPARSE_GAP &&
           bytes <= 2 * span;
}

/* Memory beyond the end of the file must stay as it is. */
static void cut_to_file(struct access *access)
{
    struct stretch *stretch = &access->stretch;

    worker_unlock();

    int64_t size = length_get(&access->file->disk, NOWHERE);

    worker_relock();
    access_note_failure(access, size < 0 ? errno : 0);
    stretch->bytes =
        view_reach(stretch->view, stretch->position, stretch->position + stretch->bytes, size) - stretch->position;
}

static void exchange_choose(struct access *access)
{
    struct exchange *exchange = access->exchange;
    int size = team_of(access)->local.size;
    bool all_brief;

    if (!exchange_pays(exchange->claims, size, &all_brief)) {
        exchange_end(access, access_move_alone);
        return;
    }
    /* An aggregator moves the others' data too. */
    access->brief &= !access->file->cached && all_brief;
    if (access->call.way == READING)
        cut_to_file(access);
    exchange->told = memory_zeroed(size, sizeof *exchange->told);
    exchange->heard = memory_zeroed(size, sizeof *exchange->heard);
    exchange->mine = memory_zeroed(access->hints.aggregators, sizeof *exchange->mine);
    exchange->theirs = memory_zeroed(size, sizeof *exchange->theirs);
    exchange->start = exchange->claims[0].offset;
    for (int i = 0; i < access->hints.aggregators; i++)
        if (aggregator_rank(access, i) == team_of(access)->rank)
            exchange->own = i;
    access->next = round_begin;
}

static struct claim claim_of(const struct stretch *stretch)
{
    const struct view *view = stretch->view;

    if (!stretch->bytes)
        return (struct claim){.offset = NOWHERE};

    struct claim claim = {view_offset(view, stretch->position),
                          view_offset(view, stretch->position + stretch->bytes - 1) + 1, stretch->bytes, 1};

    if (!view_rises(view, stretch->position, stretch->bytes))
        claim.runs = -1;
    else if (claim.end - claim.offset > claim.bytes)
        claim.runs = view_runs(view, stretch->bytes);
    return claim;
}

void exchange_begin(struct access *access)
{
    struct exchange *exchange = access->exchange = NEW(struct exchange);
    struct sched s;

    sched_init(&s, team_of(access));
    *exchange = (struct exchange){memory_zeroed(s.size, sizeof(struct claim)), .own = -1, .stop = NOWHERE};
    exchange->claims[s.rank] = claim_of(&access->stretch);
    coll_build(&s, &(struct coll_args){.kind = COLL_ALLGATHER,
                                       .in_place = true,
                                       .recv.data = buffer_of_bytes(exchange->claims, sizeof(struct claim))});
    access_talk(access, &s, exchange_choose);
}
