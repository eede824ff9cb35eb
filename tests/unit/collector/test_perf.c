/* Rings, their records, and what is said when there can be none. */
#include "tests/unit/unit.h"

#include <errno.h>

#include "collector/perf/denial.h"
#include "collector/perf/record.h"
#include "collector/perf/ring.h"
#include "common/memory.h"

#define RING_BYTES 256

struct kernel_side {
    struct perf_event_mmap_page control;
    uint8_t data[RING_BYTES];
};

static void produce(struct kernel_side *kernel, uint32_t number, uint16_t size)
{
    struct perf_event_header header = {.type = number, .size = size};
    uint8_t record[RING_BYTES];

    for (size_t i = 0; i < sizeof record; i++)
        record[i] = (uint8_t)(number + i);
    memcpy(record, &header, sizeof header);
    for (size_t i = 0; i < MAX(size, sizeof header); i++)
        kernel->data[kernel->control.data_head++ % RING_BYTES] = record[i];
}

static void records_come_whole_across_the_end(void **state)
{
    struct kernel_side kernel = {0};
    struct ring ring = ring_over(&kernel.control, kernel.data, RING_BYTES);
    struct random random = unit_random();
    uint32_t produced = 0, consumed = 0;

    (void)state;
    while (produced < 2000) {
        uint16_t size;

        while (size = 8 * (1 + random_below(&random, 20)),
               kernel.control.data_head + size - kernel.control.data_tail <= RING_BYTES)
            produce(&kernel, produced++, size);

        ring_refresh(&ring);
        for (struct span record; (record = ring_peek(&ring)).len > 0; ring_consume(&ring, record), consumed++) {
            struct cursor in = cursor_of(record);

            assert_int_equal(cursor_fixed(&in, 4), consumed);
            for (size_t i = 8; i < record.len; i++)
                assert_int_equal(record.data[i], (uint8_t)(consumed + i));
        }
        assert_int_equal(consumed, produced);
    }
    ring_fini(&ring);
}

static void a_bad_header_does_not_stall_the_ring(void **state)
{
    struct kernel_side kernel = {0};
    struct ring ring = ring_over(&kernel.control, kernel.data, RING_BYTES);

    (void)state;
    produce(&kernel, 1, 0);
    ring_refresh(&ring);
    assert_int_equal(ring_peek(&ring).len, 0);

    produce(&kernel, 2, 16);
    ring_refresh(&ring);
    assert_int_equal(ring_peek(&ring).len, 16);
    ring_fini(&ring);
}

static void samples_are_decoded_and_cut_ones_refused(void **state)
{
    const uint64_t record[] = {
        PERF_RECORD_SAMPLE,
        UINT64_C(12) << 32 | 11,
        5000,
        77, /* Header, thread, time, sampler. */
        3,
        PERF_CONTEXT_KERNEL,
        0xa,
        0xb,
        PERF_SAMPLE_REGS_ABI_64,
        1,
        2,
        0x400,
        4,
        5,
        6,
        7,
        0x7000,
        0x400,
        0x246, /* ax to flags. */
        8,
        9,
        10,
        0x246,
        12,
        13,
        14,
        15,
        16,
        0x1111,
        0x2222,
        8, /* Room for two words, of which one was filled. */
    };
    struct event event;

    (void)state;
    assert_true(record_decode(span_of(record, sizeof record), &event));
    assert_int_equal(event.pid, 11);
    assert_int_equal(event.tid, 12);
    assert_int_equal(event.time_us, 5);
    assert_int_equal(event.sample.sampler, 77);
    assert_true(span_equal(event.sample.kernel_frames, span_of(&record[6], 16)));
    assert_int_equal(event.sample.user.registers.values[REGISTER_RBX], 2);
    assert_int_equal(event.sample.user.registers.values[REGISTER_SP], 0x7000);
    assert_int_equal(event.sample.user.registers.values[REGISTER_R12], 12);
    assert_true(event.sample.user.registers.in_syscall);
    assert_int_equal(event.sample.user.stack.len, 8);
    assert_int_equal(event.sample.stack_limit_bytes, 16);

    for (size_t len = 0; len < sizeof record; len++)
        assert_false(record_decode(span_of(record, len), &event));
}

static void each_denial_names_its_cause_and_remedy(void **state)
{
    static const struct {
        struct denial_facts facts;
        int number;
        uint32_t pid;
        const char *cause, *remedy;
    } cases[] = {
        {{3, false, false}, EACCES, 0, "paranoid is 3", "sysctl kernel.perf_event_paranoid=2"},
        {{4, false, true}, EACCES, 0, "paranoid is 4", "sysctl kernel.perf_event_paranoid=2"},
        {{3, true, false}, EACCES, 0, "CAP_SYS_ADMIN", "sysctl kernel.perf_event_paranoid=2"},
        {{3, false, true}, EPERM, 0, "seccomp", "--cap-add PERFMON"},
        {{2, false, true}, ENOSYS, 0, "seccomp", "--cap-add PERFMON"},
        {{2, false, true}, EACCES, 42, "process 42", "CAP_SYS_PTRACE"},
        {{2, true, false}, EACCES, 0, "security module", "audit log"},
        {{2, false, false}, ENOSYS, 0, "missing", "CONFIG_PERF_EVENTS"},
        {{2, false, false}, EMFILE, 42, "descriptor", "ulimit -n"},
    };
    struct error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        denial_explain_open(cases[i].facts, cases[i].number, cases[i].pid, &err);
        assert_contains(err.message, "perf events");
        assert_contains(err.message, cases[i].cause);
        assert_contains(err.message, cases[i].remedy);
    }

    denial_explain_map(EPERM, 520 * KIB, &err);
    assert_contains(err.message, "locked memory");
    assert_contains(err.message, "ulimit -l 520");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_whole_across_the_end),
        cmocka_unit_test(a_bad_header_does_not_stall_the_ring),
        cmocka_unit_test(samples_are_decoded_and_cut_ones_refused),
        cmocka_unit_test(each_denial_names_its_cause_and_remedy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
