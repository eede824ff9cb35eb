/* Keeps the memory of all answers and messages that clients have yet to take within one bound. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct outbox_item {
    TAILQ_ENTRY(outbox_item) link;
    size_t bytes; /* 0 while it is not in the outbox. */
    uint64_t since_ms;
    void (*cut_off)(void *client);
    void *client;
};

struct outbox {
    TAILQ_HEAD(, outbox_item) items; /* Oldest first. */
    size_t bytes;
    size_t limit_bytes;
    uint64_t patience_ms;
};

void outbox_init(struct outbox *outbox, size_t limit_bytes, uint64_t patience_ms);

/*
 * Makes room by cutting off clients that have held theirs for longer than the patience, and gives false if that is
 * not enough. There is always room for something small, such as an error or a health check, and for one item alone.
 */
bool outbox_add(struct outbox *outbox, struct outbox_item *item, size_t bytes, uint64_t now_ms);
/* It need not be in the outbox. */
void outbox_remove(struct outbox *outbox, struct outbox_item *item);
