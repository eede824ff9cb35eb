/* Samples as plain values, and a connection that takes them to a store through the real encoder and decoder. */
#pragma once

#include "schema/batch_codec.h"
#include "schema/batch_encoder.h"
#include "server/store/store.h"

/* One sample and all that describes it. Text is borrowed for ever, and NULL is absent. */
struct fact {
    const char *service;
    const char *type;
    const char *unit;
    uint32_t flags;
    const char *host; /* A label of the series. */
    struct period period;

    int64_t time_us;
    uint64_t count;
    const char *stack; /* "main;work" */
    uint32_t leaf_offset;
    uint32_t tid; /* Its pid is 1 unless this is 0. */
    const char *thread;
    const char *span; /* A label of the sample. */
};

struct facts {
    struct fact *items;
    size_t count;
    size_t capacity;
};

/* One CPU sample of host "a", from thread 7. */
struct fact fact_of(const char *service, const char *stack, int64_t time_us);

struct sender {
    struct stream_id stream;
    uint64_t sequence; /* Of the last batch that was stored. */
    struct batch_encoder *encoder;
    struct batch_decoder *decoder;
    struct store_source *source;
    bool was_fresh;
};

void sender_init(struct sender *sender, uint8_t stream);
void sender_fini(struct sender *sender);
/* A new connection for the same stream. */
void sender_reconnect(struct sender *sender);

/* Appends one batch, which lies within a day, and sends it again at once if a fresh one is asked for. */
enum store_verdict sender_append(struct sender *sender, struct store *store, uint64_t sequence,
                                 const struct fact *facts, size_t count, int64_t now_us, struct error *err);
