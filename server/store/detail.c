#include "server/store/detail.h"

#include <assert.h>

#include "common/hash.h"
#include "server/model/timestamp.h"
#include "server/store/blob.h"
#include "server/store/column.h"

enum sample_column {
    COLUMN_TICKS, /* Since the sample before. */
    COLUMN_STACK,
    COLUMN_COUNT, /* With its lowest bit flipped, so that a column of ones takes no room. */
    COLUMN_LEAF_OFFSET,
    COLUMN_ORIGIN,
    SAMPLE_COLUMNS,
};

/* The first four are each the zigzag difference from the origin before. */
enum origin_column {
    COLUMN_PID,
    COLUMN_TID,
    COLUMN_THREAD_NAME,
    COLUMN_PROCESS_NAME,
    COLUMN_LABEL_BYTES,
    ORIGIN_COLUMNS,
};

struct origins {
    ARRAY(const struct slot_sample *) first_samples;
    struct hash_index index;
};

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct slot_sample *)a)->offset_us, ((const struct slot_sample *)b)->offset_us);
}

static void sort_by_time(struct slot_sample *samples, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (samples[i].offset_us < samples[i - 1].offset_us) {
            qsort(samples, count, sizeof *samples, compare_times);
            return;
        }
    }
}

/* The largest power of ten that divides every time. */
static uint32_t common_tick_us(const struct slot_sample *samples, size_t count)
{
    uint32_t tick_us = SLOT_US;

    for (size_t i = 0; i < count; i++) {
        while (samples[i].offset_us % tick_us != 0)
            tick_us /= 10;
    }
    return tick_us;
}

static uint32_t intern_origin(struct origins *origins, const struct slot_sample *sample)
{
    uint64_t hash = hash_mix(sample->thread.tid, sample->thread.name);

    if (sample->labels.len)
        hash = hash_bytes(sample->labels, hash);

    struct hash_probe probe = hash_index_probe(&origins->index, hash);
    uint32_t id;

    while (hash_index_next(&origins->index, &probe, &id)) {
        if (slot_samples_share_origin(origins->first_samples.items[id], sample))
            return id;
    }
    id = (uint32_t)origins->first_samples.count;
    *array_push(&origins->first_samples) = sample;
    hash_index_add(&origins->index, hash, id);
    return id;
}

static uint64_t difference(uint32_t value, uint32_t previous)
{
    uint32_t change = value - previous;

    return (change << 1) ^ -(change >> 31);
}

static uint32_t apply_difference(uint32_t previous, uint64_t zigzag)
{
    return previous + (uint32_t)((zigzag >> 1) ^ -(zigzag & 1));
}

static void encode_origins(const struct origins *origins, struct buffer *out)
{
    size_t count = origins->first_samples.count;
    uint64_t *columns = memory_new(ORIGIN_COLUMNS * count, sizeof *columns);
    struct thread previous = {0};

    for (size_t i = 0; i < count; i++) {
        const struct slot_sample *sample = origins->first_samples.items[i];

        columns[COLUMN_PID * count + i] = difference(sample->thread.pid, previous.pid);
        columns[COLUMN_TID * count + i] = difference(sample->thread.tid, previous.tid);
        columns[COLUMN_THREAD_NAME * count + i] = difference(sample->thread.name, previous.name);
        columns[COLUMN_PROCESS_NAME * count + i] = difference(sample->thread.process, previous.process);
        columns[COLUMN_LABEL_BYTES * count + i] = sample->labels.len;
        previous = sample->thread;
    }

    buffer_put_varint(out, count);
    for (size_t column = 0; column < ORIGIN_COLUMNS; column++)
        column_encode(columns + column * count, count, out);
    for (size_t i = 0; i < count; i++)
        buffer_put(out, origins->first_samples.items[i]->labels);
    free(columns);
}

void detail_encode(struct slot_sample *samples, size_t count, struct buffer *out)
{
    uint64_t *columns = memory_resize(NULL, SAMPLE_COLUMNS * count, sizeof *columns);
    uint32_t tick_us = common_tick_us(samples, count);
    struct origins origins = {0};

    assert(count > 0 && count <= DETAIL_ROW_MAX_SAMPLES);
    array_reserve(&origins.first_samples, 16);
    sort_by_time(samples, count);

    for (size_t i = 0; i < count; i++) {
        const struct slot_sample *sample = &samples[i];

        columns[COLUMN_TICKS * count + i] = (sample->offset_us - (i ? sample[-1].offset_us : 0)) / tick_us;
        columns[COLUMN_STACK * count + i] = sample->stack;
        columns[COLUMN_COUNT * count + i] = sample->count ^ 1;
        columns[COLUMN_LEAF_OFFSET * count + i] = sample->leaf_offset;
        columns[COLUMN_ORIGIN * count + i] = intern_origin(&origins, sample);
    }

    size_t begin = out->len;
    encode_origins(&origins, out);
    buffer_put_varint(out, count);
    buffer_put_varint(out, tick_us);
    for (size_t column = 0; column < SAMPLE_COLUMNS; column++)
        column_encode(columns + column * count, count, out);

    /* Nearly any bits decode to something, so damage shows only through a checksum. */
    buffer_put_fixed(out, hash_bytes(span_of(out->data + begin, out->len - begin), 0), 4);

    hash_index_fini(&origins.index);
    array_fini(&origins.first_samples);
    free(columns);
}

static size_t take_count(struct cursor *in)
{
    uint64_t count = cursor_varint(in);

    if (count <= DETAIL_ROW_MAX_SAMPLES)
        return count;
    cursor_fail(in);
    return 0;
}

static uint64_t *take_columns(struct cursor *in, size_t column_count, size_t count)
{
    uint64_t *columns = memory_resize(NULL, column_count * count, sizeof *columns);

    for (size_t column = 0; column < column_count; column++)
        column_decode(in, columns + column * count, count);
    return columns;
}

/* Each origin is a sample with nothing but its thread and labels. */
static struct slot_sample *decode_origins(struct cursor *in, size_t count)
{
    uint64_t *columns = take_columns(in, ORIGIN_COLUMNS, count);
    struct slot_sample *origins = memory_new(count, sizeof *origins);
    struct thread thread = {0};

    for (size_t i = 0; i < count; i++) {
        thread.pid = apply_difference(thread.pid, columns[COLUMN_PID * count + i]);
        thread.tid = apply_difference(thread.tid, columns[COLUMN_TID * count + i]);
        thread.name = apply_difference(thread.name, columns[COLUMN_THREAD_NAME * count + i]);
        thread.process = apply_difference(thread.process, columns[COLUMN_PROCESS_NAME * count + i]);
        origins[i].thread = thread;
        origins[i].labels = cursor_take(in, columns[COLUMN_LABEL_BYTES * count + i]);
    }
    free(columns);
    return origins;
}

static bool checksum_matches(struct span row)
{
    if (row.len < 4)
        return false;

    struct cursor trailer = cursor_of(span_of(row.data + row.len - 4, 4));
    return cursor_fixed(&trailer, 4) == (uint32_t)hash_bytes(span_of(row.data, row.len - 4), 0);
}

bool detail_decode(struct span row, struct slot_samples *samples)
{
    if (!checksum_matches(row))
        return false;

    struct cursor in = cursor_of(span_of(row.data, row.len - 4));
    size_t origin_count = take_count(&in);
    struct slot_sample *origins = decode_origins(&in, origin_count);
    size_t count = take_count(&in);
    uint64_t tick_us = cursor_varint32(&in);
    uint64_t *columns = take_columns(&in, SAMPLE_COLUMNS, count);
    uint64_t offset_us = 0;

    for (size_t i = 0; i < count && !in.failed; i++) {
        uint64_t origin = columns[COLUMN_ORIGIN * count + i];
        uint64_t stack = columns[COLUMN_STACK * count + i];

        offset_us += columns[COLUMN_TICKS * count + i] * tick_us;
        if (origin >= origin_count || stack > STACK_MAX_ID || offset_us >= SLOT_US) {
            cursor_fail(&in);
            break;
        }

        struct slot_sample *sample = array_push(samples);
        *sample = origins[origin];
        sample->offset_us = (uint32_t)offset_us;
        sample->stack = (uint32_t)stack;
        sample->count = columns[COLUMN_COUNT * count + i] ^ 1;
        sample->leaf_offset = (uint32_t)columns[COLUMN_LEAF_OFFSET * count + i];
    }

    free(columns);
    free(origins);
    return !in.failed;
}
