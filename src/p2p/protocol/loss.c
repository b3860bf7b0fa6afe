#include "p2p/protocol/loss.h"

#include "base/memory.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/rendezvous.h"
#include "transport/remote.h"

struct loss {
    struct loss *earlier;
    struct link *link;
    char *explanation;
};

static struct loss *losses;

/* It returns while the ranks write their checkpoints. What needs the peer then just waits. */
static void job_fail(int process, const char *explanation)
{
    if (boot_await_turn_to_fail(process < job.size ? process : -1))
        error_fatal("%s", explanation);
}

void loss_hear(int process, const char *explanation, bool holds_buffers)
{
    if (settings.link_failure == LINK_FAILURE_ABORT || holds_buffers || matcher.calls) {
        job_fail(process, explanation);
        return;
    }
    losses = memory_copy(&(struct loss){losses, link_to(process), memory_string(explanation)}, sizeof *losses);
    latest_loss = losses->explanation;
    /* Every send now waits for an answer, so none that begins later can seem to succeed. */
    losses->link->throttled = true;
    losses->link->allowance = 0;
    wakeup_announce();
}

static bool could_come_from(const struct team *team, struct envelope wanted, int process)
{
    const struct rank_map *map = wanted.context % CHANNELS == CHANNEL_COLLECTIVE ? &team->local : &team->remote;

    if (wanted.source != ANY && !envelope_is_for_slot(&wanted))
        return rank_map_process(map, wanted.source) == process;
    for (int rank = 0; rank < map->size; rank++)
        if (rank_map_process(map, rank) == process)
            return true;
    return false;
}

int loss_check(const struct team *team, struct envelope wanted)
{
    for (const struct loss *loss = losses; loss; loss = loss->earlier)
        if (could_come_from(team, wanted, loss->link->process))
            return FAIL(ERR_PROC_ABORTED, "%s", loss->explanation);
    return OK;
}

/* A send that is still on its link's lists drains into the failed route first. */
static bool waits_for(const struct request *request, const struct link *link)
{
    if (request->state != REQUEST_ACTIVE)
        return false;
    if (request->sending)
        return request->link == link && request->stage != STAGE_QUEUED && request->stage != STAGE_MOVING &&
               request->stage != STAGE_PIPELINED;
    if (request->stage == STAGE_QUEUED)
        return request->kind == &receive_kind && could_come_from(request->team, request->entry.envelope, link->process);
    return request->stage == STAGE_MOVING ? request->link == link : request == link->arrival.receive;
}

/* Schedules pass errors on. Windows, files, slots and freed requests have nobody to tell. */
static bool can_report(const struct request *request)
{
    struct envelope envelope = request->entry.envelope;

    return !request_is_hidden(request) || (envelope_is_collective(envelope) && !envelope_is_for_slot(&envelope) &&
                                           (request->team->inter || envelope.context % CHANNELS == CHANNEL_COLLECTIVE));
}

static void request_fail(struct request *request)
{
    if (request->stage == STAGE_CANCELLING) {
        rendezvous_take_frame(&(struct control){.kind = FRAME_CANCELLED, .id = request->id}, body_of(NULL, 0));
        return;
    }
    if (request->stage == STAGE_QUEUED)
        match_remove(&posted, &request->entry);
    else if (request->stage != STAGE_PIPELINED)
        progress.transfers--;
    if (request->sending)
        exposure_end(&request->exposure);
    request_finish_lost(request);
}

void loss_review(void)
{
    for (const struct loss *loss = losses; loss; loss = loss->earlier) {
        struct link *link = loss->link;

        if (link->arrival.moved == link->arrival.length)
            link->arrival = (struct arrival){0};
        for (uint32_t id = 0; id < request_table.size; id++) {
            struct request *request = request_table.items[id];

            if (waits_for(request, link) && can_report(request))
                request_fail(request);
            else if (waits_for(request, link))
                job_fail(link->process, loss->explanation);
        }
        progress.transfers -= link->arrival.length > 0;
        free(link->arrival.message);
        link->arrival = (struct arrival){0};
    }
}
