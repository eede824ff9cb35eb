#include "server/store/journal.h"

#include "server/model/timestamp.h"
#include "server/store/blob.h"

/* The low bits of a sample's first varint, which holds its stack. */
enum {
    HAS_COUNT = 1,
    HAS_ORIGIN = 2, /* Its thread or labels differ from those of the sample before. */
    FLAG_BITS = 2,
};

void journal_put_sample(struct buffer *samples, const struct slot_sample *sample, const struct slot_sample *previous,
                        bool with_detail)
{
    bool has_count = sample->count != 1;
    bool has_origin = with_detail && !(previous && slot_samples_share_origin(sample, previous));

    buffer_put_varint(samples, (uint64_t)sample->stack << FLAG_BITS | has_count * HAS_COUNT | has_origin * HAS_ORIGIN);
    if (has_count)
        buffer_put_varint(samples, sample->count);
    if (with_detail) {
        buffer_put_varint(samples, sample->offset_us - (previous ? previous->offset_us : 0));
        buffer_put_varint(samples, sample->leaf_offset);
    }
    if (has_origin) {
        buffer_put_varint(samples, sample->thread.pid);
        buffer_put_signed(samples, (int64_t)sample->thread.tid - sample->thread.pid);
        buffer_put_varint(samples, sample->thread.name);
        buffer_put_varint(samples, sample->thread.process);
        buffer_put_sized(samples, sample->labels);
    }
}

void journal_put_entry(struct buffer *row, const struct journal_entry *entry)
{
    buffer_put_varint(row, (uint64_t)entry->series << 1 | entry->has_detail);
    buffer_put_varint(row, entry->period.numerator);
    buffer_put_varint(row, entry->period.denominator);
    buffer_put_sized(row, entry->samples);
}

bool journal_next_entry(struct cursor *row, struct journal_entry *entry)
{
    if (row->left == 0)
        return false;

    uint32_t head = cursor_varint32(row);
    entry->series = head >> 1;
    entry->has_detail = head & 1;
    entry->period.numerator = cursor_varint(row);
    entry->period.denominator = cursor_varint32(row);
    entry->samples = cursor_sized(row);

    if (!period_is_valid(entry->period))
        cursor_fail(row);
    return !row->failed;
}

bool journal_read_samples(const struct journal_entry *entry, struct slot_samples *samples)
{
    struct cursor in = cursor_of(entry->samples);
    struct slot_sample sample = {0};

    while (in.left > 0) {
        uint32_t head = cursor_varint32(&in);

        sample.stack = head >> FLAG_BITS;
        sample.count = head & HAS_COUNT ? cursor_varint(&in) : 1;
        if (entry->has_detail) {
            sample.offset_us += cursor_varint32(&in);
            sample.leaf_offset = cursor_varint32(&in);
        }
        if (head & HAS_ORIGIN) {
            sample.thread.pid = cursor_varint32(&in);
            sample.thread.tid = sample.thread.pid + (uint32_t)cursor_signed(&in);
            sample.thread.name = cursor_varint32(&in);
            sample.thread.process = cursor_varint32(&in);
            sample.labels = cursor_sized(&in);
        }

        if (in.failed || sample.stack > STACK_MAX_ID || sample.count > INT64_MAX || sample.offset_us >= SLOT_US)
            return false;
        *array_push(samples) = sample;
    }
    return true;
}
