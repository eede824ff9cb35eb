#include "collector/recorder.h"

#include "collector/naming.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/log.h"

/* The kernel's own limit is 127 unless it is raised. */
#define MAX_KERNEL_FRAMES 512
/* Anything from here up marks a context in a chain of addresses. */
#define FIRST_MARKER ((uint64_t)-4095)

#define MEMO_SLOTS 2048

/* Most of a stack has been seen before. Remembering where each step led saves naming and interning its frame. */
struct memo {
    struct memo_key {
        uint64_t address;
        uint64_t era;
        uint32_t caller;
        uint32_t pid; /* 0 for the kernel. */
        bool is_return_address;
    } key;
    uint32_t stack;
    uint32_t rounded_by;
};

struct recorder {
    struct tasks *tasks;
    struct kernel *kernel;
    struct builder *builder;
    struct batch_sink sink;
    struct recorder_counts counts;
    bool has_warned_of_throttling;
    struct unwind_result unwound;
    struct memo memos[MEMO_SLOTS];
    uint64_t era; /* A new one voids the memos: the batch's numbers or somebody's maps have changed. */
};

struct recorder *recorder_new(struct tasks *tasks, struct kernel *kernel, struct builder *builder,
                              struct batch_sink sink)
{
    struct recorder *recorder = memory_new(1, sizeof *recorder);

    recorder->tasks = tasks;
    recorder->kernel = kernel;
    recorder->builder = builder;
    recorder->sink = sink;
    recorder->era = 1;
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    free(recorder);
}

struct recorder_counts recorder_counts(const struct recorder *recorder)
{
    return recorder->counts;
}

void recorder_flush(struct recorder *recorder)
{
    builder_take(recorder->builder, clock_wall_us() - clock_read_us(CLOCK_MONOTONIC), recorder->sink);
    recorder->era++;
}

static size_t kernel_depth(const struct recorder *recorder, const struct event_sample *sample)
{
    size_t depth = recorder->kernel ? MIN(sample->kernel_frames.len / sizeof(uint64_t), MAX_KERNEL_FRAMES) : 0;

    /* Without names, one frame says as much as many. */
    return depth > 0 && kernel_base(recorder->kernel) == 0 ? 1 : depth;
}

static struct unwind_frame kernel_frame(const struct event_sample *sample, size_t index)
{
    struct unwind_frame frame = {.is_return_address = index > 0};

    memcpy(&frame.address, sample->kernel_frames.data + index * sizeof frame.address, sizeof frame.address);
    return frame;
}

/* Inside exec(), the registers may still be those of the old program when its memory is already gone. */
static bool is_between_programs(const struct recorder *recorder, const struct event_sample *sample)
{
    struct image_function function;

    for (size_t i = 0; i < kernel_depth(recorder, sample); i++) {
        if (kernel_function_at(recorder->kernel, kernel_frame(sample, i).address, &function) &&
            span_starts_with(function.name, "load_elf_binary"))
            return true;
    }
    return false;
}

static void unwind_sample(struct recorder *recorder, const struct task *task, const struct event_sample *sample)
{
    struct unwind_result *unwound = &recorder->unwound;
    struct unwind_input input = sample->user;

    if (sample->user_state == USER_STATE_FOREIGN)
        input.stack.len = 0;
    if (sample->user_state != USER_STATE_NONE) {
        unwind_stack(&input, maps_rules(&task->process->maps), unwound);
        if (unwound->stop == UNWIND_COMPLETE)
            return;
    }

    /* Then the kernel's frames are all that there is. */
    if (sample->user_state == USER_STATE_NONE || is_between_programs(recorder, sample)) {
        unwound->depth = 0;
        unwound->stop = kernel_depth(recorder, sample) > 0 ? UNWIND_COMPLETE : UNWIND_UNKNOWN_CODE;
        return;
    }

    /*
     * The kernel copies a stack only as far as its pages are present, so one large local that is never written cuts
     * every sample. Reading the rest now would mix two moments and give wrong stacks that look whole. But a read does
     * make the pages present, at no cost in memory, and then later samples are whole.
     */
    if (unwound->stop == UNWIND_STACK_ENDED && sample->user_state == USER_STATE_NATIVE &&
        input.stack.len < sample->stack_limit_bytes)
        procfs_touch_pages(task->tid, input.registers.values[REGISTER_SP] + input.stack.len,
                           sample->stack_limit_bytes - input.stack.len);
}

static uint32_t marker_stack(struct recorder *recorder, enum location_kind kind)
{
    return builder_add_frame(recorder->builder, 0, &(struct frame){.kind = kind});
}

static bool is_same_key(const struct memo_key *a, const struct memo_key *b)
{
    return a->address == b->address && a->era == b->era && a->caller == b->caller && a->pid == b->pid &&
           a->is_return_address == b->is_return_address;
}

/* `process` is NULL for a frame of the kernel. */
static void push_frame(struct recorder *recorder, struct sample *sample, const struct process *process,
                       struct unwind_frame frame)
{
    struct memo_key key = {frame.address, recorder->era, sample->stack, process ? process->pid : 0,
                           frame.is_return_address};
    struct memo *memo = &recorder->memos[hash_mix(key.address, (uint64_t)key.pid << 32 | key.caller) % MEMO_SLOTS];

    if (!is_same_key(&memo->key, &key)) {
        struct named_frame named =
            process ? naming_user_frame(&process->maps, frame) : naming_kernel_frame(recorder->kernel, frame);

        *memo = (struct memo){key, builder_add_frame(recorder->builder, sample->stack, &named.frame), named.rounded_by};
    }
    sample->stack = memo->stack;
    sample->leaf_offset = memo->rounded_by;
}

static void record_sample(struct recorder *recorder, const struct event *event)
{
    struct task *task = tasks_get(recorder->tasks, event->pid, event->tid);
    const struct unwind_result *unwound = &recorder->unwound;
    struct sample sample = {.time_us = event->time_us, .count = 1};

    if (!task_believes(task, &event->sample))
        return;

    unwind_sample(recorder, task, &event->sample);
    if (unwound->stop != UNWIND_COMPLETE) {
        sample.stack = marker_stack(recorder, LOCATION_TRUNCATED);
        recorder->counts.truncated++;
    }
    for (size_t i = unwound->depth; i-- > 0;)
        push_frame(recorder, &sample, task->process, unwound->frames[i]);
    for (size_t i = kernel_depth(recorder, &event->sample); i-- > 0;) {
        struct unwind_frame frame = kernel_frame(&event->sample, i);

        if (frame.address < FIRST_MARKER)
            push_frame(recorder, &sample, NULL, frame);
    }

    sample.thread = builder_add_thread(recorder->builder, event->pid, event->tid, task->name, task->process->name);
    builder_add_sample(recorder->builder, sample);
    recorder->counts.taken++;
}

static void record_loss(struct recorder *recorder, const struct event *event)
{
    struct sample sample = {.time_us = event->time_us, .count = event->lost_count};

    sample.stack = marker_stack(recorder, LOCATION_LOST);
    builder_add_sample(recorder->builder, sample);
    recorder->counts.taken += sample.count;
    recorder->counts.lost += sample.count;
}

static void take_event(void *context, const struct event *event)
{
    struct recorder *recorder = context;

    tasks_apply(recorder->tasks, event);
    recorder->era += event->kind != EVENT_SAMPLE;

    if (event->kind == EVENT_SAMPLE) {
        record_sample(recorder, event);
    } else if (event->kind == EVENT_LOST && event->lost_count > 0) {
        record_loss(recorder, event);
    } else if (event->kind == EVENT_THROTTLED && !recorder->has_warned_of_throttling) {
        log_warning("the kernel is skipping samples, so totals will be low; lower --hz, or raise "
                    "kernel.perf_event_max_sample_rate");
        recorder->has_warned_of_throttling = true;
    }

    if (builder_is_full(recorder->builder))
        recorder_flush(recorder);
}

struct event_sink recorder_sink(struct recorder *recorder)
{
    return (struct event_sink){.take = take_event, .context = recorder};
}
