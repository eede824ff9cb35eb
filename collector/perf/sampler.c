#include "collector/perf/sampler.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/perf/denial.h"
#include "collector/perf/record.h"
#include "collector/perf/ring.h"
#include "common/clock.h"
#include "common/memory.h"

/*
 * A sample takes 64 KB of a ring, however little of its stack is copied. A ring should hold a third of a second, so
 * that the batch timer is the only wake-up, as far as the budget allows. The kernel lets any user lock 512 KB a CPU.
 */
#define RING_WANTED_NS 320000000
#define RINGS_BUDGET_BYTES (8 * MIB)
#define RING_MAX_BYTES (4 * MIB)
#define RING_USUAL_MIN_BYTES (512 * KIB)
#define RING_MIN_BYTES (256 * KIB)
/* The part of a ring that stays free at a wake-up should last this long, for when we must wait for a CPU. */
#define RING_SLACK_NS 50000000

struct cpu_ring {
    uint32_t cpu;
    int fd;
    struct ring ring;
    uint64_t goal;    /* Where this round of draining ends. */
    struct span next; /* The oldest record. */
    uint64_t next_ns;
};

struct sampler {
    uint64_t period_ns;
    bool sees_kernel;
    bool counts_losses;
    ARRAY(struct cpu_ring) rings;
    ARRAY(int) events;
    uint64_t losses_reported;
    uint64_t losses_of_closed_events;
};

static int open_event(struct perf_event_attr *attributes, uint32_t tid, uint32_t cpu)
{
    attributes->size = sizeof *attributes;
    attributes->type = PERF_TYPE_SOFTWARE;
    attributes->exclude_hv = 1;
    attributes->use_clockid = 1;
    attributes->clockid = CLOCK_MONOTONIC;
    return (int)syscall(SYS_perf_event_open, attributes, (pid_t)tid, (int)cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool is_allowed(struct perf_event_attr attributes)
{
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.disabled = 1;

    int fd = open_event(&attributes, 0, (uint32_t)-1);
    return fd >= 0 && close(fd) == 0;
}

static void close_rings(struct sampler *sampler)
{
    for (size_t i = 0; i < sampler->rings.count; i++) {
        struct cpu_ring *ring = &sampler->rings.items[i];

        munmap(ring->ring.control, MACHINE_PAGE_BYTES + ring->ring.size);
        close(ring->fd);
        ring_fini(&ring->ring);
    }
    array_fini(&sampler->rings);
}

static uint32_t watermark_of(const struct sampler *sampler, size_t size)
{
    size_t slack = MAX(RING_SLACK_NS / sampler->period_ns, 4) * RECORD_STACK_BYTES;

    return (uint32_t)(size - MIN(slack, size / 4 * 3));
}

static bool open_rings(struct sampler *sampler, size_t size, uint32_t cpu_count, struct error *err)
{
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
        struct perf_event_attr attributes = {
            .config = PERF_COUNT_SW_DUMMY,
            .disabled = 1,
            .exclude_kernel = 1,
            .watermark = 1,
            .wakeup_watermark = watermark_of(sampler, size),
        };
        int fd = open_event(&attributes, 0, cpu);

        if (fd < 0) {
            denial_explain_open(denial_facts_read(), errno, 0, err);
            return false;
        }

        uint8_t *memory = mmap(NULL, MACHINE_PAGE_BYTES + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (memory == MAP_FAILED && errno == ENODEV) {
            close(fd); /* The CPU is offline. */
            continue;
        }
        if (memory == MAP_FAILED) {
            denial_explain_map(errno, (MACHINE_PAGE_BYTES + size) * cpu_count, err);
            close(fd);
            return false;
        }

        struct ring ring = ring_over((struct perf_event_mmap_page *)memory, memory + MACHINE_PAGE_BYTES, size);
        *array_push(&sampler->rings) = (struct cpu_ring){.cpu = cpu, .fd = fd, .ring = ring};
    }
    return true;
}

static size_t ring_size_for(uint64_t period_ns, uint32_t cpu_count)
{
    size_t wanted = RING_WANTED_NS / period_ns * RECORD_STACK_BYTES;
    size_t size = RING_USUAL_MIN_BYTES;

    while (size < wanted && size < RING_MAX_BYTES && 2 * size * cpu_count <= RINGS_BUDGET_BYTES)
        size *= 2;
    return size;
}

struct sampler *sampler_open(uint64_t period_ns, struct error *err)
{
    if (!is_allowed((struct perf_event_attr){.exclude_kernel = 1})) {
        int number = errno;

        denial_explain_open(denial_facts_read(), number, 0, err);
        return NULL;
    }

    struct sampler *sampler = memory_new(1, sizeof *sampler);
    uint32_t cpu_count = (uint32_t)sysconf(_SC_NPROCESSORS_CONF);

    sampler->period_ns = period_ns;
    sampler->sees_kernel = is_allowed((struct perf_event_attr){0});
    /* Since Linux 6.0. */
    sampler->counts_losses = is_allowed((struct perf_event_attr){.exclude_kernel = 1, .read_format = PERF_FORMAT_LOST});

    for (size_t size = ring_size_for(period_ns, cpu_count); size >= RING_MIN_BYTES; size /= 2) {
        if (open_rings(sampler, size, cpu_count, err))
            return sampler;
        close_rings(sampler);
    }
    sampler_close(sampler);
    return NULL;
}

static void close_last_event(struct sampler *sampler)
{
    int fd = sampler->events.items[--sampler->events.count];
    uint64_t count_and_losses[2];

    if (sampler->counts_losses && read(fd, count_and_losses, sizeof count_and_losses) == sizeof count_and_losses)
        sampler->losses_of_closed_events += count_and_losses[1];
    close(fd);
}

void sampler_close(struct sampler *sampler)
{
    if (!sampler)
        return;
    while (sampler->events.count > 0)
        close_last_event(sampler);
    array_fini(&sampler->events);
    close_rings(sampler);
    free(sampler);
}

bool sampler_sees_kernel(const struct sampler *sampler)
{
    return sampler->sees_kernel;
}

bool sampler_follow(struct sampler *sampler, uint32_t pid, uint32_t tid, enum sampler_start start, struct error *err)
{
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = sampler->period_ns,
        .sample_type = RECORD_SAMPLE_TYPE,
        .sample_regs_user = MACHINE_PERF_REGISTERS,
        .sample_stack_user = RECORD_STACK_BYTES,
        .sample_id_all = 1,
        .read_format = sampler->counts_losses ? PERF_FORMAT_LOST : 0,
        .disabled = start == SAMPLER_START_AT_EXEC,
        .enable_on_exec = start == SAMPLER_START_AT_EXEC,
        .inherit = 1,
        .exclude_kernel = !sampler->sees_kernel,
        .exclude_callchain_kernel = !sampler->sees_kernel, /* Newer kernels refuse the event without it. */
        .exclude_callchain_user = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
    };

    for (size_t i = 0; i < sampler->rings.count; i++) {
        const struct cpu_ring *ring = &sampler->rings.items[i];
        int fd = open_event(&attributes, tid, ring->cpu);

        if (fd < 0) {
            int number = errno;

            denial_explain_open(denial_facts_read(), number, pid, err);
            return false;
        }
        *array_push(&sampler->events) = fd;

        /* Newer kernels refuse this once the thread has ended. */
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0) {
            errno = errno == ENODEV ? ESRCH : errno;
            return error_set_errno(err, "cannot redirect perf events of process %u", pid);
        }
    }
    return true;
}

bool sampler_has_targets(struct sampler *sampler)
{
    /* An event hangs up when its thread and all that inherited it have ended. One that has not is proof enough. */
    while (sampler->events.count > 0) {
        struct pollfd last = {.fd = sampler->events.items[sampler->events.count - 1]};

        if (poll(&last, 1, 0) <= 0)
            return true;
        close_last_event(sampler);
    }
    return false;
}

size_t sampler_ring_count(const struct sampler *sampler)
{
    return sampler->rings.count;
}

void sampler_fill_poll(const struct sampler *sampler, struct pollfd *fds)
{
    for (size_t i = 0; i < sampler->rings.count; i++)
        fds[i] = (struct pollfd){.fd = sampler->rings.items[i].fd, .events = POLLIN};
}

static void peek(struct cpu_ring *ring)
{
    ring->next = ring_peek(&ring->ring);
    ring->next_ns = record_time_ns(ring->next);
}

/* The ring with the oldest record, or NULL once every ring has reached its goal. */
static struct cpu_ring *oldest_ring(struct sampler *sampler)
{
    struct cpu_ring *oldest = NULL;
    bool is_done = true;

    for (size_t i = 0; i < sampler->rings.count; i++) {
        struct cpu_ring *ring = &sampler->rings.items[i];

        is_done &= ring->ring.tail >= ring->goal;
        if (ring->next.len > 0 && (!oldest || ring->next_ns < oldest->next_ns))
            oldest = ring;
    }
    return is_done ? NULL : oldest;
}

/*
 * A sample must come after the fork or mapping that it depends on, which may be in another CPU's ring. So the heads
 * are read twice: whatever was written before a record that the first reading saw, the second reading sees.
 */
void sampler_drain(struct sampler *sampler, struct event_sink sink)
{
    for (size_t i = 0; i < sampler->rings.count; i++) {
        ring_refresh(&sampler->rings.items[i].ring);
        sampler->rings.items[i].goal = sampler->rings.items[i].ring.head;
    }
    for (size_t i = 0; i < sampler->rings.count; i++) {
        ring_refresh(&sampler->rings.items[i].ring);
        peek(&sampler->rings.items[i]);
    }

    for (struct cpu_ring *ring; (ring = oldest_ring(sampler)); peek(ring)) {
        struct event event;

        if (record_decode(ring->next, &event)) {
            if (event.kind == EVENT_SAMPLE)
                event.sample.cpu = ring->cpu;
            else if (event.kind == EVENT_LOST)
                sampler->losses_reported += event.lost_count;
            sink.take(sink.context, &event);
        }
        ring_consume(&ring->ring, ring->next);
    }
}

void sampler_finish(struct sampler *sampler, struct event_sink sink)
{
    while (sampler->events.count > 0)
        close_last_event(sampler);
    sampler_drain(sampler, sink);

    /* The kernel reports a loss along with the next record that fits, and for the last loss there is none. */
    if (sampler->losses_of_closed_events > sampler->losses_reported) {
        struct event loss = {
            .kind = EVENT_LOST,
            .time_us = clock_read_us(CLOCK_MONOTONIC),
            .lost_count = sampler->losses_of_closed_events - sampler->losses_reported,
        };

        sampler->losses_reported += loss.lost_count;
        sink.take(sink.context, &loss);
    }
}
