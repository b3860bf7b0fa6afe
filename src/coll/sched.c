#include "coll/sched.h"

#include "base/error.h"
#include "base/memory.h"
#include "coll/thresholds.h"
#include "p2p/match/posted.h"

struct scratch {
    struct scratch *next;
    _Alignas(max_align_t) char bytes[];
};

void sched_init(struct sched *s, struct team *team)
{
    *s = (struct sched){.team = team, .rank = team->rank, .size = team->local.size};
}

void sched_clear(struct sched *s)
{
    for (int i = 0; i < s->step_count; i++) {
        const struct step *step = &s->steps[i];

        if (step->data.type)
            datatype_release(step->data.type);
        if (step->other.type)
            datatype_release(step->other.type);
        if (step->op)
            op_release(step->op);
    }
    free(s->steps);
    for (size_t i = 0; i < s->slot_count; i++)
        slot_close(s->slots[i]);
    free(s->slots);
    while (s->scratch) {
        struct scratch *next = s->scratch->next;

        free(s->scratch);
        s->scratch = next;
    }
    sched_init(s, s->team);
}

static void append(struct sched *s, struct step step)
{
    if (s->step_count == s->step_capacity) {
        s->step_capacity = s->step_capacity ? 2 * s->step_capacity : 8;
        s->steps = memory_resize(s->steps, (size_t)s->step_capacity, sizeof *s->steps);
    }
    if (step.data.type)
        datatype_retain(step.data.type);
    if (step.other.type)
        datatype_retain(step.other.type);
    if (step.op)
        op_retain(step.op);
    s->steps[s->step_count++] = step;
}

void sched_extend(struct sched *s, const struct sched *from)
{
    for (int i = 0; i < from->step_count; i++)
        append(s, from->steps[i]);
}

struct buffer sched_scratch(struct sched *s, int64_t count, struct datatype *type)
{
    /* A user's operator may assign whole structs, padding included, so the room covers both kinds of bounds. */
    int64_t last = count ? (count - 1) * type->extent : 0;
    int64_t low = MIN(last, 0) + MIN(type->true_lb, type->lb);
    int64_t high = MAX(last, 0) + MAX(type->true_lb + type->true_extent, type->lb + type->extent);

    /* Keep the base as aligned as malloc's. */
    low &= -(int64_t) _Alignof(max_align_t);

    size_t bytes = count ? (size_t)(high - low) : 0;
    struct scratch *scratch = malloc(sizeof *scratch + bytes);

    if (!scratch)
        error_fatal("no memory for the %zu bytes that a collective needs, and the other ranks cannot finish it "
                    "without this one. Use smaller calls, or give each rank more memory.",
                    bytes);
    scratch->next = s->scratch;
    s->scratch = scratch;
    s->scratch_bytes += bytes;
    return (struct buffer){address_add(scratch->bytes, -low), count, type};
}

struct subteam sched_enter(struct sched *s, struct subteam subteam)
{
    struct subteam before = {s->members, s->size, s->rank, s->tier};

    s->members = subteam.members;
    s->size = subteam.size;
    s->rank = subteam.rank;
    s->tier = subteam.tier;
    return before;
}

static int member(const struct sched *s, int peer)
{
    return s->members ? s->members[peer] : peer;
}

void sched_send(struct sched *s, struct buffer data, int peer)
{
    append(s, (struct step){.kind = STEP_SEND, .data = data, .peer = member(s, peer)});
}

void sched_recv_at_least(struct sched *s, struct buffer data, int peer, size_t least_bytes)
{
    append(s, (struct step){.kind = STEP_RECV, .data = data, .peer = member(s, peer), .least_bytes = least_bytes});
}

void sched_recv(struct sched *s, struct buffer data, int peer)
{
    sched_recv_at_least(s, data, peer, 0);
}

void sched_publish(struct sched *s, struct buffer data, int readers)
{
    size_t bytes = buffer_bytes(data);

    if (readers && bytes >= (size_t)thresholds.publish_bytes && bytes <= s->team->area_bytes)
        append(s, (struct step){.kind = STEP_PUBLISH, .data = data, .readers = readers});
}

void sched_unpack(struct sched *s, struct buffer block, struct buffer parcel, int peer)
{
    append(s, (struct step){.kind = STEP_UNPACK, .data = block, .other = parcel, .peer = member(s, peer)});
}

void sched_send_across(struct sched *s, struct buffer data, int remote_peer)
{
    append(s, (struct step){.kind = STEP_SEND, .data = data, .peer = remote_peer, .across = true});
}

void sched_recv_across(struct sched *s, struct buffer data, int remote_peer)
{
    append(s, (struct step){.kind = STEP_RECV, .data = data, .peer = remote_peer, .across = true});
}

uint32_t sched_slot(struct sched *s)
{
    s->slots = memory_grow(s->slots, s->slot_count, sizeof *s->slots);
    return s->slots[s->slot_count++] = slot_open();
}

void sched_send_slot(struct sched *s, struct buffer data, int peer, uint32_t slot)
{
    sched_send(s, data, peer);
    s->steps[s->step_count - 1].slot = slot;
}

void sched_recv_slot(struct sched *s, struct buffer data, int peer, uint32_t slot)
{
    sched_recv(s, data, peer);
    s->steps[s->step_count - 1].slot = slot;
}

void sched_wait(struct sched *s)
{
    if (s->step_count && s->steps[s->step_count - 1].kind != STEP_WAIT)
        append(s, (struct step){.kind = STEP_WAIT});
}

void sched_copy(struct sched *s, struct buffer to, struct buffer from)
{
    bool same = to.base == from.base && to.type == from.type && to.count >= from.count;

    if (!same && buffer_bytes(from))
        append(s, (struct step){.kind = STEP_COPY, .data = to, .other = from});
}

static op_kernel *direct_kernel(const struct op *op, struct buffer out, struct buffer operand)
{
    return buffer_is_direct(out) && buffer_is_direct(operand) ? op_contiguous_kernel(op, out.type) : NULL;
}

void sched_combine(struct sched *s, struct op *op, struct buffer out, struct buffer left, struct buffer right)
{
    op_kernel *kernel = buffer_is_direct(right) ? direct_kernel(op, out, left) : NULL;

    if (!buffer_bytes(out))
        return;
    if (kernel) {
        append(s,
               (struct step){
                   .kind = STEP_COMBINE, .data = out, .other = left, .right = right.base, .op = op, .kernel = kernel});
        return;
    }

    /* Without a kernel the result overwrites the right operand, so that must be a copy, apart from the left. */
    struct buffer work = out.base == left.base ? sched_scratch(s, out.count, out.type) : out;

    sched_copy(s, work, right);
    append(s, (struct step){.kind = STEP_COMBINE, .data = work, .other = left, .op = op});
    sched_copy(s, out, work);
}

/* An operand is combined before the next is received, so all can arrive in one place. */
static struct buffer operand_room(struct sched *s, struct buffer like)
{
    if (s->operand.type != like.type || s->operand.count < like.count)
        s->operand = sched_scratch(s, like.count, like.type);
    return buffer_slice(s->operand, 0, like.count);
}

static void recv_combine(struct sched *s, struct op *op, struct buffer out, struct buffer own, int peer,
                         bool peer_is_left, enum step_kind wait)
{
    op_kernel *kernel = direct_kernel(op, out, own);

    if (kernel) {
        append(s, (struct step){.kind = STEP_RECV_COMBINE,
                                .peer = member(s, peer),
                                .peer_is_left = peer_is_left,
                                .data = out,
                                .other = own,
                                .op = op,
                                .kernel = kernel});
        append(s, (struct step){.kind = wait});
        return;
    }

    bool into_out = !peer_is_left && out.base != own.base;
    struct buffer arrived = into_out ? out : operand_room(s, out);

    sched_recv(s, arrived, peer);
    append(s, (struct step){.kind = wait});
    if (peer_is_left) {
        sched_combine(s, op, out, arrived, own);
    } else {
        sched_combine(s, op, arrived, own, arrived);
        sched_copy(s, out, arrived);
    }
}

void sched_recv_combine(struct sched *s, struct op *op, struct buffer out, struct buffer own, int peer,
                        bool peer_is_left)
{
    recv_combine(s, op, out, own, peer, peer_is_left, STEP_WAIT);
}

void sched_combine_from(struct sched *s, struct op *op, struct buffer out, struct buffer own, int peer,
                        bool peer_is_left)
{
    recv_combine(s, op, out, own, peer, peer_is_left, STEP_WAIT_RECEIVES);
}

void sched_call(struct sched *s, int (*call)(void *argument), void *argument)
{
    append(s, (struct step){.kind = STEP_CALL, .call = call, .argument = argument});
}
