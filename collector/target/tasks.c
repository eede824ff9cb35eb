#include "collector/target/tasks.h"

#include <stdio.h>

#include "common/clock.h"
#include "common/hash.h"

/* How often to look for threads whose end was not reported: it was lost, or they took the leader's id in exec(). */
#define AUDIT_MS 10000
/* Reading maps again takes time, which must not cause the next loss. */
#define RESYNC_MS 1000

struct tasks {
    struct binaries *binaries;
    ARRAY(struct task *) all;
    struct hash_index index;

    bool has_lost_events;
    uint64_t loss_count;
    int64_t next_resync_ms;
    int64_t next_audit_ms;
};

struct tasks *tasks_new(struct binaries *binaries)
{
    struct tasks *tasks = memory_new(1, sizeof *tasks);

    tasks->binaries = binaries;
    return tasks;
}

static void task_free(struct task *task)
{
    if (--task->process->task_count == 0) {
        maps_fini(&task->process->maps);
        free(task->process);
    }
    array_fini(&task->samplers);
    free(task);
}

void tasks_free(struct tasks *tasks)
{
    if (!tasks)
        return;
    for (size_t i = 0; i < tasks->all.count; i++)
        task_free(tasks->all.items[i]);
    array_fini(&tasks->all);
    hash_index_fini(&tasks->index);
    free(tasks);
}

static struct task **find_slot(const struct tasks *tasks, uint32_t tid)
{
    struct hash_probe probe = hash_index_probe(&tasks->index, hash_mix(tid, 0));
    uint32_t id;

    while (hash_index_next(&tasks->index, &probe, &id)) {
        if (tasks->all.items[id]->tid == tid)
            return &tasks->all.items[id];
    }
    return NULL;
}

static struct task *find_task(const struct tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct task **slot = find_slot(tasks, tid);

    return slot && (*slot)->process->pid == pid ? *slot : NULL;
}

/* Whatever had this id before is gone. */
static struct task *add_task(struct tasks *tasks, uint32_t tid, struct process *process, const char *name)
{
    struct task *task = memory_new(1, sizeof *task);
    struct task **slot = find_slot(tasks, tid);

    task->tid = tid;
    task->process = process;
    process->task_count++;
    snprintf(task->name, sizeof task->name, "%s", name);

    if (slot) {
        task_free(*slot);
    } else {
        hash_index_add(&tasks->index, hash_mix(tid, 0), (uint32_t)tasks->all.count);
        slot = array_push(&tasks->all);
    }
    return *slot = task;
}

static void remove_task(struct tasks *tasks, uint32_t id)
{
    uint32_t last = (uint32_t)--tasks->all.count;

    hash_index_remove(&tasks->index, hash_mix(tasks->all.items[id]->tid, 0), id);
    task_free(tasks->all.items[id]);
    if (id != last) {
        struct task *moved = tasks->all.items[id] = tasks->all.items[last];

        hash_index_remove(&tasks->index, hash_mix(moved->tid, 0), last);
        hash_index_add(&tasks->index, hash_mix(moved->tid, 0), id);
    }
}

static struct process *new_process(const struct tasks *tasks, uint32_t pid, struct span name)
{
    struct process *process = memory_new(1, sizeof *process);

    process->pid = pid;
    process->synced_at_loss = tasks->loss_count;
    snprintf(process->name, sizeof process->name, "%.*s", SPAN_FORMAT(name));
    return process;
}

struct mapper {
    struct binaries *binaries;
    struct task *task;
    int64_t wall_us;
};

static void add_region(void *context, const struct code_region *region, bool is_main)
{
    const struct mapper *mapper = context;
    struct maps *maps = &mapper->task->process->maps;
    struct binary *binary = binaries_acquire(mapper->binaries, mapper->task->tid, region, mapper->wall_us);
    const struct mapping *old = maps_find(maps, region->start);

    /* mprotect() reports a range anew. */
    is_main |= old && old->is_main && old->binary == binary;
    maps_add(maps, (struct mapping){region->start, region->end, region->offset, binary, is_main});
    binary_release(binary);
}

static void sync_with_proc(struct tasks *tasks, struct task *task)
{
    struct process *process = task->process;
    struct mapper mapper = {tasks->binaries, task, clock_wall_us()};

    procfs_read_name(process->pid, process->pid, process->name);
    procfs_visit_regions(task->tid, add_region, &mapper);
    /* A leader that has ended before its threads shows no maps, so let the next thread try. */
    process->synced_at_loss =
        process->maps.mappings.count > 0 || task->tid != process->pid ? tasks->loss_count : UINT64_MAX;
}

static struct task *discover(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
    const struct task *leader = find_task(tasks, pid, pid);
    struct process *process = leader ? leader->process : new_process(tasks, pid, (struct span){0});
    struct task *task = add_task(tasks, tid, process, "");

    procfs_read_name(pid, tid, task->name);
    if (!leader)
        process->synced_at_loss = UINT64_MAX;
    return task;
}

struct task *tasks_get(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct task *task = find_task(tasks, pid, tid);

    if (!task)
        task = discover(tasks, pid, tid);
    if (task->process->synced_at_loss != tasks->loss_count)
        sync_with_proc(tasks, task);
    return task;
}

static void apply_fork(struct tasks *tasks, const struct event *event)
{
    const struct task *parent = tasks_get(tasks, event->parent.pid, event->parent.tid);
    struct process *process = parent->process;

    if (event->pid != event->parent.pid) {
        process = new_process(tasks, event->pid, span_of_text(parent->name));
        process->maps = maps_copy(&parent->process->maps);
    }
    add_task(tasks, event->tid, process, parent->name);
}

static void apply_exec(struct tasks *tasks, const struct event *event)
{
    struct process *process = new_process(tasks, event->pid, event->name);

    process->awaits_program = true;
    add_task(tasks, event->tid, process, process->name);
}

static void apply_rename(struct tasks *tasks, const struct event *event)
{
    struct task *task = tasks_get(tasks, event->pid, event->tid);

    snprintf(task->name, sizeof task->name, "%.*s", SPAN_FORMAT(event->name));
    if (event->tid == event->pid)
        memcpy(task->process->name, task->name, sizeof task->name);
}

static void apply_map(struct tasks *tasks, const struct event *event)
{
    struct task *task = tasks_get(tasks, event->pid, event->tid);
    int64_t age_us = clock_read_us(CLOCK_MONOTONIC) - event->time_us;
    struct mapper mapper = {tasks->binaries, task, clock_wall_us() - age_us};
    bool is_main = task->process->awaits_program && event->region.inode != 0;

    add_region(&mapper, &event->region, is_main);
    task->process->awaits_program &= !is_main;
}

void tasks_apply(struct tasks *tasks, const struct event *event)
{
    struct task *task;

    switch (event->kind) {
    case EVENT_FORK:
        apply_fork(tasks, event);
        break;
    case EVENT_EXEC:
        apply_exec(tasks, event);
        break;
    case EVENT_RENAME:
        apply_rename(tasks, event);
        break;
    case EVENT_MAP:
        apply_map(tasks, event);
        break;
    case EVENT_EXIT:
        /* It may still be sampled on its way out. */
        task = find_task(tasks, event->pid, event->tid);
        if (task)
            task->has_ended = true;
        break;
    case EVENT_LOST:
        tasks->has_lost_events = true;
        break;
    case EVENT_SAMPLE:
    case EVENT_THROTTLED:
        break;
    }
}

void tasks_sweep(struct tasks *tasks, int64_t now_ms)
{
    bool is_audit = now_ms >= tasks->next_audit_ms;

    for (size_t id = tasks->all.count; id-- > 0;) {
        struct task *task = tasks->all.items[id];

        /* The last events of one that is found missing may be yet to come, so it stays until the next sweep. */
        if (task->has_ended)
            remove_task(tasks, (uint32_t)id);
        else if (is_audit)
            task->has_ended = !procfs_thread_exists(task->process->pid, task->tid);
    }
    if (is_audit)
        tasks->next_audit_ms = now_ms + AUDIT_MS;

    /* What was lost may have told of new mappings. */
    if (tasks->has_lost_events && now_ms >= tasks->next_resync_ms) {
        tasks->loss_count++;
        tasks->has_lost_events = false;
        tasks->next_resync_ms = now_ms + RESYNC_MS;
    }
}

bool task_believes(struct task *task, const struct event_sample *sample)
{
    array_extend(&task->samplers, (size_t)sample->cpu + 1);

    uint64_t *believed = &task->samplers.items[sample->cpu];
    if (*believed == 0)
        *believed = sample->sampler;
    return *believed == sample->sampler;
}
