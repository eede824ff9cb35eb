/* Blobs, columns, detail and journal entries: known bytes, round trips, and every truncation. */
#include "server/model/timestamp.h"
#include "server/store/blob.h"
#include "server/store/column.h"
#include "server/store/detail.h"
#include "server/store/journal.h"
#include "tests/unit/unit.h"

#define ROUNDS 100
#define ITEMS_MAX 40
#define STACKS 300

#define assert_bytes(buffer, literal)                                      \
    do {                                                                   \
        assert_int_equal((buffer)->len, sizeof(literal) - 1);              \
        assert_memory_equal((buffer)->data, literal, sizeof(literal) - 1); \
    } while (0)

/* On the heap and no longer than it says, so that a read past its end is caught. The caller frees it. */
static struct span exact_copy(const struct buffer *bytes, size_t len)
{
    return span_of(memcpy(memory_new(MAX(len, 1), 1), bytes->data, len), len);
}

/* Of every length up to `bits`. */
static uint64_t random_number(struct random *random, unsigned bits)
{
    uint64_t value = random_next(random) >> (64 - bits);

    return value >> random_below(random, bits + 1);
}

static void a_blob_has_the_documented_bytes(void **state)
{
    struct tally tally = {0};
    struct buffer blob = {0};

    (void)state;
    tally_add(&tally, 70, 300);
    tally_add(&tally, 2, 1);
    tally_add(&tally, 5, 0);
    assert_int_equal(tally_take(&tally, &blob), 301);
    assert_bytes(&blob, "\x04\x89\x01\xac\x02");
    tally_fini(&tally);
    buffer_fini(&blob);
}

static void blobs_round_trip_and_no_part_passes_for_the_whole(void **state)
{
    struct random random = unit_random();
    struct tally tally = {0};

    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t counts[STACKS] = {0};
        struct buffer blob = {0};

        for (uint64_t i = random_below(&random, ITEMS_MAX); i > 0; i--) {
            uint32_t stack = (uint32_t)random_below(&random, STACKS);
            uint64_t count = random_number(&random, i % 2 ? 1 : 57);

            counts[stack] += count;
            tally_add(&tally, stack, count);
        }

        uint64_t total = tally_take(&tally, &blob);
        struct blob_reader reader = blob_read(buffer_span(&blob), total);

        while (blob_next(&reader))
            counts[reader.stack] -= reader.count;
        assert_true(blob_was_sound(&reader));
        assert_memory_equal(counts, (uint64_t[STACKS]){0}, sizeof counts);

        for (size_t len = 0; len < blob.len; len++) {
            struct span part = exact_copy(&blob, len);
            struct tally scratch = {0};

            assert_false(tally_add_blob(&scratch, part, total));
            tally_fini(&scratch);
            free((void *)part.data);
        }
        buffer_fini(&blob);
    }
    tally_fini(&tally);
}

static void a_damaged_blob_does_not_size_the_tally(void **state)
{
    struct tally tally = {0};
    struct buffer blob = {0};

    (void)state;
    buffer_put_varint(&blob, STACK_MAX_ID);
    assert_false(tally_add_blob(&tally, buffer_span(&blob), 2));
    assert_true(array_bytes(&tally.counts) < MIB);
    tally_fini(&tally);
    buffer_fini(&blob);
}

static void a_column_has_the_documented_bytes(void **state)
{
    struct buffer column = {0};
    uint64_t values[3];
    struct cursor in = cursor_of(span_of("\x02\x2d", 2));

    (void)state;
    column_encode((const uint64_t[]){0, 0, 0}, 3, &column);
    assert_bytes(&column, "\x00");

    column_decode(&in, values, 3);
    assert_memory_equal(values, ((const uint64_t[]){0, 1, 2}), sizeof values);
    assert_false(in.failed);
    buffer_fini(&column);
}

static void columns_round_trip_and_fail_when_cut(void **state)
{
    struct random random = unit_random();

    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        size_t count = 1 + random_below(&random, ITEMS_MAX);
        unsigned bits = 1 + (unsigned)random_below(&random, 63);
        uint64_t values[ITEMS_MAX];
        uint64_t decoded[ITEMS_MAX];
        struct buffer column = {0};

        for (size_t i = 0; i < count; i++)
            values[i] = round % 10 == 0 && i % 7 == 0 ? INT64_MAX : random_number(&random, bits);
        column_encode(values, count, &column);

        for (size_t len = 0; len <= column.len; len++) {
            struct span part = exact_copy(&column, len);
            struct cursor in = cursor_of(part);

            column_decode(&in, decoded, count);
            assert_int_equal(in.failed, len < column.len);
            assert_int_equal(in.left, 0);
            free((void *)part.data);
        }
        assert_memory_equal(values, decoded, count * sizeof *values);
        buffer_fini(&column);
    }
}

/* In order of time, each at a moment of its own. */
static size_t random_samples(struct random *random, struct slot_sample *samples)
{
    static const char *const labels[] = {"", "", "\x01k\x01v", "\x04span\x02id"};
    size_t count = 1 + random_below(random, ITEMS_MAX);
    uint32_t tick_us = random_below(random, 2) ? 100 : 1;
    struct slot_sample sample = {0};

    for (size_t i = 0; i < count; i++) {
        sample.offset_us += tick_us * (uint32_t)((i > 0) + random_below(random, SLOT_US / ITEMS_MAX / tick_us - 1));
        sample.stack = (uint32_t)random_number(random, 26);
        sample.count = random_below(random, 2) ? 1 : random_number(random, 63);
        sample.leaf_offset = (uint32_t)random_number(random, 32);
        if (random_below(random, 3) == 0) {
            sample.thread.pid = (uint32_t)random_number(random, 32);
            sample.thread.tid = (uint32_t)random_number(random, 32);
            sample.thread.name = (uint32_t)random_number(random, 20);
            sample.thread.process = (uint32_t)random_number(random, 20);
            sample.labels = span_of_text(labels[random_below(random, COUNT_OF(labels))]);
        }
        samples[i] = sample;
    }
    return count;
}

static void assert_samples(const struct slot_samples *got, const struct slot_sample *wanted, size_t count,
                           bool with_detail)
{
    assert_int_equal(got->count, count);
    for (size_t i = 0; i < count && i < got->count; i++) {
        assert_int_equal(got->items[i].stack, wanted[i].stack);
        assert_int_equal(got->items[i].count, wanted[i].count);
        if (with_detail) {
            assert_int_equal(got->items[i].offset_us, wanted[i].offset_us);
            assert_int_equal(got->items[i].leaf_offset, wanted[i].leaf_offset);
            assert_true(slot_samples_share_origin(&got->items[i], &wanted[i]));
        }
    }
}

static void detail_round_trips_and_fails_when_cut_or_changed(void **state)
{
    struct random random = unit_random();

    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        struct slot_sample samples[ITEMS_MAX];
        struct slot_sample reversed[ITEMS_MAX];
        size_t count = random_samples(&random, samples);
        struct slot_samples decoded = {0};
        struct buffer row = {0};

        for (size_t i = 0; i < count; i++)
            reversed[i] = samples[count - 1 - i];
        detail_encode(reversed, count, &row);
        assert_true(detail_decode(buffer_span(&row), &decoded));
        assert_samples(&decoded, samples, count, true);

        for (size_t at = 0; at < row.len; at++) {
            struct span part = exact_copy(&row, at);

            assert_false(detail_decode(part, &decoded));
            free((void *)part.data);
            row.data[at] ^= 0x10;
            assert_false(detail_decode(buffer_span(&row), &decoded));
            row.data[at] ^= 0x10;
        }
        array_fini(&decoded);
        buffer_fini(&row);
    }
}

static void expect_fewer_samples_when_cut(struct journal_entry entry, const struct buffer *samples, size_t count)
{
    for (size_t len = 0; len < samples->len; len++) {
        struct slot_samples decoded = {0};

        entry.samples = exact_copy(samples, len);
        journal_read_samples(&entry, &decoded);
        assert_true(decoded.count < count);
        free((void *)entry.samples.data);
        array_fini(&decoded);
    }
}

static void journal_entries_round_trip_and_fail_when_cut(void **state)
{
    struct random random = unit_random();

    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        struct slot_sample samples[ITEMS_MAX];
        size_t count = random_samples(&random, samples);
        struct journal_entry entry = {(uint32_t)round, {INT64_MAX, UINT32_MAX}, .has_detail = round % 2};
        struct journal_entry read;
        struct slot_samples decoded = {0};
        struct buffer encoded = {0};
        struct buffer row = {0};

        for (size_t i = 0; i < count; i++)
            journal_put_sample(&encoded, &samples[i], i ? &samples[i - 1] : NULL, entry.has_detail);
        entry.samples = buffer_span(&encoded);
        journal_put_entry(&row, &entry);

        struct cursor in = cursor_of(buffer_span(&row));
        assert_true(journal_next_entry(&in, &read) && in.left == 0 && journal_read_samples(&read, &decoded));
        assert_true(read.series == entry.series && period_compare(read.period, entry.period) == 0);
        assert_samples(&decoded, samples, count, entry.has_detail);

        for (size_t len = 1; len < row.len; len++) {
            struct span part = exact_copy(&row, len);

            in = cursor_of(part);
            assert_true(!journal_next_entry(&in, &read) && in.failed);
            free((void *)part.data);
        }
        expect_fewer_samples_when_cut(entry, &encoded, count);

        array_fini(&decoded);
        buffer_fini(&encoded);
        buffer_fini(&row);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blob_has_the_documented_bytes),
        cmocka_unit_test(blobs_round_trip_and_no_part_passes_for_the_whole),
        cmocka_unit_test(a_damaged_blob_does_not_size_the_tally),
        cmocka_unit_test(a_column_has_the_documented_bytes),
        cmocka_unit_test(columns_round_trip_and_fail_when_cut),
        cmocka_unit_test(detail_round_trips_and_fails_when_cut_or_changed),
        cmocka_unit_test(journal_entries_round_trip_and_fail_when_cut),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
