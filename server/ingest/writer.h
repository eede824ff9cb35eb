/*
 * The one thread that writes to the store. It takes jobs in order, commits what they appended in groups, and only
 * then hands them back to the loop. So nothing is ever reported as stored before it is durable.
 */
#pragma once

#include <uv.h>

#include "server/store/store.h"

enum job_progress {
    JOB_DONE,
    JOB_AGAIN, /* Run it once more, after the jobs that have come meanwhile. */
};

/* Embed one as the first member of a larger struct. */
struct writer_job {
    /* On the writer's thread. */
    enum job_progress (*run)(struct writer_job *job, struct store *store);
    /* Optional, on the writer's thread, before any later job runs: what `run` appended was not stored. */
    void (*fail)(struct writer_job *job, const struct error *cause);
    /* On the loop's thread, exactly once, and in the order in which jobs finished. */
    void (*done)(struct writer_job *job);

    size_t bytes;   /* What it appends, roughly. */
    bool exclusive; /* Runs with no appends pending. */
    struct writer_job *next;
};

/* Called on the loop's thread with each service that has gained data. */
typedef void writer_listener(void *context, struct span service);

struct writer;

struct writer *writer_open(uv_loop_t *loop, struct store *store, writer_listener *listener, void *context);
void writer_submit(struct writer *writer, struct writer_job *job);
/* Finishes every job, which blocks the loop, and then frees the writer. The store is the caller's again. */
void writer_close(struct writer *writer);
