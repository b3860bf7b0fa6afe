#include "p2p/protocol/published.h"

#include "p2p/protocol/receive.h"
#include "p2p/wire/outbox.h"
#include "transport/area.h"

struct publication publication_make(struct link *reader, struct buffer data, int readers)
{
    size_t bytes = buffer_bytes(data);
    uint8_t *area = area_take(bytes, readers);

    if (!area)
        return (struct publication){0};
    body_load(&reader->route, area, data, 0, bytes);
    return (struct publication){area, bytes, readers};
}

struct request *published_send_new(struct team *team, struct address to, struct publication *publication)
{
    struct request *send = send_new(team, to, buffer_of_bytes(NULL, 0), SEND_PUBLISHED);

    send->length = publication->bytes;
    send->peer_address = area_name(publication->area);
    send->peer_id = (uint32_t)--publication->readers_left;
    return send;
}

bool published_send(struct request *send)
{
    struct control header = {.kind = FRAME_PUBLISHED,
                             .id = send->peer_id,
                             .length = send->length,
                             .address = send->peer_address,
                             .envelope = send->entry.envelope};

    if (!outbox_put_control(send->link, &header, send->data, 0, envelope_is_urgent(send->entry.envelope)))
        return false;
    link_count_message(send->link, send->length);
    stats.payload_bytes_sent += send->length;
    stats.published_messages++;
    list_remove(&send->entry.order);
    request_finish_empty(send);
    return true;
}

void published_receive(struct request *receive, struct link *link, const struct control *header)
{
    receive->link = link;
    receive->length = receive_set_status(receive, header->envelope, header->length);
    if (receive->length)
        receive_store(receive, 0, body_of(area_named(header->address), receive->length));
    area_release(header->address, header->length, (int)header->id);
    request_finish(receive);
}
