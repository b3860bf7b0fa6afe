#include "io/keeper.h"

#include "base/memory.h"
#include "p2p/p2p.h"

/* No communicator is ever made from a file's own, so this channel is unused. Its messages wake a progress thread. */
#define CHANNEL CHANNEL_CREATION

struct keeper *keeper_new(struct team *team, int64_t value, void (*answer)(struct task *))
{
    struct keeper keeper = {team, value, .answer.run = answer};

    return team->rank == keeper_rank(team) ? memory_copy(&keeper, sizeof keeper) : NULL;
}

static void question_arrived(struct request *question)
{
    struct keeper *keeper = question->owner;

    keeper->asker = question->status.source;
    keeper->question = NULL;
    request_free(question);
    task_queue(&keeper->answer);
}

void keeper_listen(struct keeper *keeper, int source, enum keeper_tag tag)
{
    keeper->question = receive_new(keeper->team, envelope_wanted(keeper->team, CHANNEL, source, tag),
                                   (struct buffer){&keeper->asked, 1, datatype_int64});
    keeper->question->owner = keeper;
    keeper->question->finished = question_arrived;
    receive_start(keeper->question);
}

void keeper_free(struct keeper *keeper)
{
    struct request *question = keeper ? keeper->question : NULL;

    if (question) {
        question->finished = NULL;
        question->kind->cancel(question);
        request_abandon(question);
    }
    free(keeper);
}

static void number_sent(struct request *send)
{
    free(send->data.base);
    request_free(send);
}

void number_send(struct team *team, int64_t number, int rank, enum keeper_tag tag)
{
    struct address to = address_in(team, CHANNEL, rank, tag);
    struct request *send =
        send_new(team, to, (struct buffer){memory_copy(&number, sizeof number), 1, datatype_int64}, SEND_STANDARD);

    send->finished = number_sent;
    send_start(send);
    route_urge(&link_to(to.process)->route);
}

struct request *keeper_ask(struct team *team, enum keeper_tag asked, int64_t number, enum keeper_tag told,
                           int64_t *answer)
{
    struct request *request = receive_begin(team, envelope_wanted(team, CHANNEL, keeper_rank(team), told),
                                            (struct buffer){answer, 1, datatype_int64});

    number_send(team, number, keeper_rank(team), asked);
    return request;
}
