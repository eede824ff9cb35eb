/* The profiled threads and processes, as they were at the time of the event being handled. */
#pragma once

#include "collector/target/maps.h"
#include "collector/target/procfs.h"

struct process {
    uint32_t pid;
    char name[TASK_NAME_BYTES];
    struct maps maps;

    /* For tasks.c alone. */
    size_t task_count;
    bool awaits_program;     /* It has just called exec(), so the next file that it maps is its program. */
    uint64_t synced_at_loss; /* The number of losses when its maps were last known to be right. */
};

struct task {
    uint32_t tid;
    char name[TASK_NAME_BYTES];
    struct process *process;

    /* For tasks.c alone. */
    bool has_ended;
    ARRAY(uint64_t) samplers; /* By CPU. */
};

struct tasks;

/* `binaries` must outlive the result. */
struct tasks *tasks_new(struct binaries *binaries);
void tasks_free(struct tasks *tasks);

/* A thread that it has not heard of is looked up in /proc. Valid until the next event or sweep. */
struct task *tasks_get(struct tasks *tasks, uint32_t pid, uint32_t tid);
/* Follows any event but a sample. The same event twice in a row changes nothing more than once. */
void tasks_apply(struct tasks *tasks, const struct event *event);
/* Forgets threads that have ended. Call it between rounds of events. */
void tasks_sweep(struct tasks *tasks, int64_t now_ms);

/*
 * A thread that is born while we attach to its process may both inherit a sampler and be given one. Each sees all of
 * its time, so only the first to report on each CPU is believed.
 */
bool task_believes(struct task *task, const struct event_sample *sample);
