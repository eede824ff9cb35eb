/* Gathers the samples of one series into batches that stand alone. It has no clock and does no I/O. */
#pragma once

#include "schema/batch.h"

#define BUILDER_TICK_US 100

struct frame_module {
    const char *path;
    const char *build_id; /* Or NULL. */
    uint32_t flags;       /* enum module_flag */
};

/* A location, with texts in place of numbers. A marker has only a kind. */
struct frame {
    enum location_kind kind;
    uint16_t flags;
    uint64_t address;
    uint32_t function_offset;
    struct span function;
    struct frame_module module;
};

struct builder;

/* `service` and whatever `series` points to must outlive the builder. */
struct builder *builder_new(struct span service, struct series series, struct period period);
void builder_free(struct builder *builder);

/* These give numbers that hold until the next builder_take(). A stack grows from 0, the empty one, to its leaf. */
uint32_t builder_add_frame(struct builder *builder, uint32_t stack, const struct frame *frame);
uint32_t builder_add_thread(struct builder *builder, uint32_t pid, uint32_t tid, const char *name, const char *process);

/* Its time may be on any steady clock. One that is earlier than the last is moved up to it. */
void builder_add_sample(struct builder *builder, struct sample sample);

/* True near half of what a batch may hold, which leaves room for any one sample more. */
bool builder_is_full(const struct builder *builder);

struct batch_sink {
    void (*take)(void *context, const struct batch *batch);
    void *context;
};

/* Lends the batch to `sink`, unless it is empty, with `clock_offset_us` added to its times. Then starts another. */
void builder_take(struct builder *builder, int64_t clock_offset_us, struct batch_sink sink);
