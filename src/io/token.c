#include "io/token.h"

#include "io/cache.h"
#include "io/keeper.h"
#include "io/worker.h"
#include "p2p/p2p.h"

/* A mount may refuse locks, or keep them to its own node and say nothing. So the others look for one of rank 0's. */
static bool locks_reach_all(struct file *file)
{
    const struct team *team = &file->comm->team;

    worker_unlock();

    bool works = team->rank || marker_place(&file->disk, team->context);

    worker_relock();
    file_agree(file, OK, 0);
    worker_unlock();
    if (team->rank)
        works = marker_is_seen(&file->disk, team->context);
    worker_relock();
    works &= file_agree(file, OK, works) == OK;
    worker_unlock();
    if (!team->rank)
        range_leave(&file->disk);
    worker_relock();
    /* The program may take locks of its own as soon as the call returns. */
    file_agree(file, OK, 0);
    return works;
}

/* The keeper's value says whether the token is out. Other questions wait meanwhile as unexpected messages, in order. */
static void token_pass(struct task *task)
{
    struct keeper *keeper = CONTAINER_OF(task, struct keeper, answer);

    keeper->value = !keeper->value;
    if (keeper->value) {
        number_send(keeper->team, 0, keeper->asker, TAG_TOKEN_LENT);
        keeper_listen(keeper, keeper->asker, TAG_TOKEN_RETURNED);
    } else {
        keeper_listen(keeper, ANY, TAG_TOKEN_ASKED);
        wakeup_announce();
    }
}

void token_open_if_needed(struct file *file)
{
    if (file->locks_tried)
        return;
    file->locks_tried = true;
    file->by_token = !locks_reach_all(file);
    if (file->by_token && (file->token = keeper_new(&file->comm->team, false, token_pass))) {
        keeper_listen(file->token, ANY, TAG_TOKEN_ASKED);
    }
}

void token_close(struct file *file)
{
    WAIT_UNTIL(!file->token || !file->token->value);
    keeper_free(file->token);
}

struct request *token_ask(struct file *file)
{
    static int64_t unread;

    return keeper_ask(&file->comm->team, TAG_TOKEN_ASKED, 0, TAG_TOKEN_LENT, &unread);
}

void token_return(struct file *file)
{
    number_send(&file->comm->team, 0, keeper_rank(&file->comm->team), TAG_TOKEN_RETURNED);
}
