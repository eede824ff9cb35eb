/* Turns the events of any source into samples with named stacks: it follows the tasks, unwinds, names and builds. */
#pragma once

#include "collector/builder.h"
#include "collector/code/kernel.h"
#include "collector/target/tasks.h"

struct recorder_counts {
    uint64_t taken; /* The lost ones included. */
    uint64_t lost;
    uint64_t truncated;
};

struct recorder;

/* All are borrowed. `kernel` is NULL if no sample has kernel frames. Full batches go to `sink` unasked. */
struct recorder *recorder_new(struct tasks *tasks, struct kernel *kernel, struct builder *builder,
                              struct batch_sink sink);
void recorder_free(struct recorder *recorder);

struct event_sink recorder_sink(struct recorder *recorder);
/* Sends what has been recorded, if there is anything. */
void recorder_flush(struct recorder *recorder);
struct recorder_counts recorder_counts(const struct recorder *recorder);
