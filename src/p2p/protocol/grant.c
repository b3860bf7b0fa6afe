#include "p2p/protocol/grant.h"

#include "p2p/protocol/select.h"
#include "p2p/wire/outbox.h"

enum { BUDGETS_SHARED_OUT = 3 };

/* The one that has been idle longest is first. A link leaves when its grant is recalled. */
static struct list holders = LIST_INIT(holders);
static int64_t granted, traffic;

static bool needs_grant(size_t bytes)
{
    return bytes > eager_limit() &&
           (int64_t)bytes * process_table.count / BUDGETS_SHARED_OUT > settings.unexpected_limit;
}

bool grant_covers(const struct link *link, size_t bytes)
{
    return bytes <= link->grant.received || !needs_grant(bytes);
}

static bool is_active(const struct link *link)
{
    return link->grant.seen_at && traffic - link->grant.seen_at < settings.unexpected_limit;
}

void grant_note_pushed(struct link *link, size_t bytes)
{
    if (LIKELY(!needs_grant(bytes)))
        return;
    link->grant.seen_at = traffic += (int64_t)bytes;
    if (!list_empty(&link->grant.holding)) {
        list_remove(&link->grant.holding);
        list_append(&holders, &link->grant.holding);
    }
}

static void recall_idlest(void)
{
    if (list_empty(&holders))
        return;

    struct link *link = CONTAINER_OF(holders.next, struct link, grant.holding);

    if (is_active(link))
        return;
    list_detach(&link->grant.holding);
    outbox_add_control(link, (struct control){.kind = FRAME_GRANT}, false);
}

void grant_note_withheld(struct link *link, size_t bytes)
{
    struct push_grant *grant = &link->grant;
    bool was_active = is_active(link), is_recalled = grant->given && list_empty(&grant->holding);
    int64_t more = (int64_t)bytes - grant->given;

    grant_note_pushed(link, bytes);
    if (!needs_grant(bytes) || !was_active || is_recalled || more <= 0)
        return;
    if (granted + more > settings.unexpected_limit) {
        recall_idlest();
        return;
    }
    if (!grant->given)
        list_append(&holders, &grant->holding);
    granted += more;
    grant->given = (uint32_t)bytes;
    outbox_add_control(link, (struct control){.kind = FRAME_GRANT, .id = grant->given}, false);
}

void grant_take_frame(struct link *link, const struct control *header)
{
    if (header->kind == FRAME_GRANT_RETURN) {
        granted -= link->grant.given;
        link->grant.given = 0;
        list_detach(&link->grant.holding);
        return;
    }
    link->grant.received = header->id;
    if (!header->id)
        outbox_add_control(link, (struct control){.kind = FRAME_GRANT_RETURN}, false);
}
