/*
 * One service on one host: its samples, and its scope on the host's connection. Samples follow from the seed, the
 * host and the time alone, so a batch is resent by making it again.
 */
#pragma once

#include "schema/batch.h"
#include "tests/load/fleet.h"

#define TICK_US 100

struct process;

struct process *process_new(const struct fleet *fleet, const struct service *service, const char *host);
void process_free(struct process *process);

/* For a fresh batch. */
void process_forget_scope(struct process *process);

/* Where a part is put together. All zero is empty. */
struct part_draft {
    ARRAY(struct span) strings;
    ARRAY(struct module) modules;
    ARRAY(struct location) locations;
    ARRAY(struct node) nodes;
    ARRAY(struct thread) threads;
    ARRAY(struct sample) samples;
    struct sample_run run;
    struct series series;
    struct label labels[2];
    char pod[48];
    struct account account;
};

void part_draft_fini(struct part_draft *draft);

/* The samples in [from_us, until_us), with what the connection has yet to define. It borrows from `draft`. */
struct batch_part process_make_part(struct process *process, int64_t from_us, int64_t until_us,
                                    struct part_draft *draft);
