#include "server/http/outbox.h"

/* A socket's buffer takes this at once, and the number of connections bounds the rest. */
#define SMALL_BYTES 8192

void outbox_init(struct outbox *outbox, size_t limit_bytes, uint64_t patience_ms)
{
    *outbox = (struct outbox){.limit_bytes = limit_bytes, .patience_ms = patience_ms};
    TAILQ_INIT(&outbox->items);
}

bool outbox_add(struct outbox *outbox, struct outbox_item *item, size_t bytes, uint64_t now_ms)
{
    if (bytes <= SMALL_BYTES)
        return true;

    while (outbox->bytes > 0 && outbox->bytes + bytes > outbox->limit_bytes) {
        struct outbox_item *oldest = TAILQ_FIRST(&outbox->items);

        if (now_ms - oldest->since_ms < outbox->patience_ms)
            return false;
        outbox_remove(outbox, oldest);
        oldest->cut_off(oldest->client);
    }

    item->bytes = bytes;
    item->since_ms = now_ms;
    outbox->bytes += bytes;
    TAILQ_INSERT_TAIL(&outbox->items, item, link);
    return true;
}

void outbox_remove(struct outbox *outbox, struct outbox_item *item)
{
    if (item->bytes == 0)
        return;
    TAILQ_REMOVE(&outbox->items, item, link);
    outbox->bytes -= item->bytes;
    item->bytes = 0;
}
