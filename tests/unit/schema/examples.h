/* Random batches, and a receiver that puts what a batch means into words, whatever numbers it uses. */
#pragma once

#include "common/clock.h"
#include "common/random.h"
#include "schema/batch.h"

/* 2024-01-01 00:00:00 UTC. */
#define EXAMPLE_DAY_US (INT64_C(1704067200) * US_PER_SECOND)

/* Drawn from few values, so that two sets have much in common. */
struct definitions example_definitions(struct random *random, struct arena *arena);
/* Fresh and valid, within the first hour of EXAMPLE_DAY_US. */
struct batch example_batch(struct random *random, struct arena *arena);

struct dictionary;

/* Every field of every frame, innermost first. */
void describe_stack(const struct dictionary *dictionary, uint32_t node, struct buffer *out);

struct receiver;

struct receiver *receiver_new(void);
void receiver_free(struct receiver *receiver);
/* Takes in the batch's definitions, and gives its header and a line for each sample. The caller frees the text. */
char *receiver_describe(struct receiver *receiver, const struct batch *batch);
