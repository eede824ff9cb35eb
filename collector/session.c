#include "collector/session.h"

#include <sys/resource.h>

#include "collector/perf/attach.h"
#include "collector/recorder.h"
#include "common/clock.h"

#define NS_PER_SECOND UINT64_C(1000000000)
/* A quarter of the second within which a sample should be on screen. */
#define TICK_MS 250
/* The first ticks come sooner, to catch short-lived files and to mend a hole in a stack before it cuts many samples. */
#define FIRST_TICK_MS 10
#define BACKED_UP_BATCH_MS 10000
#define LAST_ANSWER_MS 3000

struct session {
    const struct config *config;
    struct sampler *sampler;
    struct kernel *kernel;
    struct binaries *binaries;
    struct tasks *tasks;
    struct builder *builder;
    struct recorder *recorder;
    struct uplink *uplink;

    struct pollfd *fds; /* The rings', and then the caller's. */
    int64_t tick_ms;
    int64_t next_tick_ms;
    int64_t flushed_ms;
    int64_t end_ms;
};

/* Attaching takes a descriptor for each thread and CPU. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void submit(void *context, const struct batch *batch)
{
    struct session *session = context;

    uplink_submit(session->uplink, batch);
}

static void set_up_recording(struct session *session, uint64_t period_ns)
{
    const struct config *config = session->config;
    struct elf_debug_dirs debug_dirs = {(const char *const *)config->debug_dirs.items, config->debug_dirs.count};
    struct series series = {
        .type = span_of_text("cpu"),
        .unit = span_of_text("nanoseconds"),
        .labels = {config->labels.items, config->labels.count},
    };

    /* Now, because reading the kernel's symbols takes longer than a ring lasts. */
    session->kernel = sampler_sees_kernel(session->sampler) ? kernel_open() : NULL;
    session->binaries = binaries_new(debug_dirs);
    session->tasks = tasks_new(session->binaries);
    session->builder = builder_new(buffer_span(&config->service), series, (struct period){period_ns, 1});
    session->recorder =
        recorder_new(session->tasks, session->kernel, session->builder, (struct batch_sink){submit, session});

    session->fds = memory_new(sampler_ring_count(session->sampler) + 1, sizeof *session->fds);
    sampler_fill_poll(session->sampler, session->fds);
}

static bool follow_targets(struct session *session, uint32_t command_pid, struct error *err)
{
    if (session->config->command)
        return sampler_follow(session->sampler, command_pid, command_pid, SAMPLER_START_AT_EXEC, err);
    return attach_to_processes(session->sampler, session->tasks, &session->config->pids, err);
}

static void release(struct session *session, int64_t wait_ms)
{
    sampler_close(session->sampler);
    if (session->uplink)
        uplink_close(session->uplink, wait_ms);
    recorder_free(session->recorder);
    builder_free(session->builder);
    tasks_free(session->tasks);
    binaries_free(session->binaries);
    kernel_free(session->kernel);
    free(session->fds);
    free(session);
}

struct session *session_open(const struct config *config, uint32_t command_pid, struct error *err)
{
    struct session *session = memory_new(1, sizeof *session);
    uint64_t period_ns = NS_PER_SECOND / (uint64_t)config->hz;

    raise_descriptor_limit();
    session->config = config;
    session->sampler = sampler_open(period_ns, err);
    if (!session->sampler)
        goto failed;

    set_up_recording(session, period_ns);
    if (!follow_targets(session, command_pid, err))
        goto failed;
    session->uplink = uplink_open(&config->uplink, err);
    if (!session->uplink)
        goto failed;

    int64_t now_ms = clock_monotonic_ms();
    session->tick_ms = FIRST_TICK_MS;
    session->next_tick_ms = now_ms + session->tick_ms;
    session->flushed_ms = now_ms;
    session->end_ms = config->duration_us ? now_ms + config->duration_us / US_PER_MS : INT64_MAX;
    return session;

failed:
    release(session, 0);
    return NULL;
}

static void report(struct session *session)
{
    struct recorder_counts counts = recorder_counts(session->recorder);
    struct wire_status status = {
        .hz = (uint64_t)session->config->hz,
        .samples_taken = counts.taken,
        .samples_lost = counts.lost,
        .samples_truncated = counts.truncated,
    };

    uplink_report(session->uplink, &status);
}

void session_close(struct session *session)
{
    if (!session)
        return;
    sampler_finish(session->sampler, recorder_sink(session->recorder));
    report(session);
    recorder_flush(session->recorder);
    release(session, LAST_ANSWER_MS);
}

static void tick(struct session *session, int64_t now_ms)
{
    report(session);
    if (!uplink_is_backed_up(session->uplink) || now_ms - session->flushed_ms >= BACKED_UP_BATCH_MS) {
        recorder_flush(session->recorder);
        session->flushed_ms = now_ms;
    }
    tasks_sweep(session->tasks, now_ms);
    binaries_trim(session->binaries, now_ms);
    session->tick_ms = MIN(session->tick_ms * 3 / 2, TICK_MS);
    session->next_tick_ms = now_ms + session->tick_ms;
}

bool session_run(struct session *session, int wake_fd)
{
    size_t ring_count = sampler_ring_count(session->sampler);
    struct pollfd *wake = &session->fds[ring_count];

    *wake = (struct pollfd){.fd = wake_fd, .events = POLLIN};
    for (bool should_check = true; !wake->revents;) {
        if (should_check && !sampler_has_targets(session->sampler))
            return false;
        sampler_drain(session->sampler, recorder_sink(session->recorder));

        int64_t now_ms = clock_monotonic_ms();
        if (now_ms >= session->end_ms)
            return false;
        if (now_ms >= session->next_tick_ms)
            tick(session, now_ms);

        int timeout_ms = (int)(MIN(session->next_tick_ms, session->end_ms) - now_ms);
        /* While rings fill, somebody is evidently still running. */
        should_check = poll(session->fds, ring_count + 1, timeout_ms) == 0;
    }
    return true;
}
