/*
 * The first byte is 0 if every value is 0, and nothing follows. Otherwise it is the order k plus one. A value v is
 * then written as w = v + 2^k, which has n + 1 bits: n - k zeroes, a one, and the low n bits of w. Bits fill each byte
 * from its lowest, and the last byte is padded with zeroes.
 */
#include "server/store/column.h"

#include <endian.h>

#include "common/memory.h"

#define ORDER_MAX 62

struct bit_writer {
    uint8_t *next;
    uint64_t bits;
    unsigned count;
};

struct bit_reader {
    struct span bytes;
    size_t position;
};

static unsigned top_bit(uint64_t value)
{
    return 63 - (unsigned)__builtin_clzll(value);
}

static uint64_t low_bits(uint64_t value, unsigned count)
{
    return value & (((uint64_t)1 << count) - 1);
}

/* Estimates each order's cost from how many values there are of each length. */
static unsigned best_order(const uint64_t *values, size_t count)
{
    size_t of_length[65] = {0};
    unsigned longest = 0;
    unsigned best = 0;
    size_t least_bits = SIZE_MAX;

    for (size_t i = 0; i < count; i++) {
        unsigned length = values[i] ? top_bit(values[i]) + 1 : 0;

        of_length[length]++;
        longest = MAX(longest, length);
    }
    for (unsigned order = 0; order <= MIN(longest, ORDER_MAX); order++) {
        size_t bits = 0;

        for (unsigned length = 0; length <= longest; length++)
            bits += of_length[length] * (length <= order ? order + 1 : 2 * length - order - (length > order + 1) + 1);
        if (bits < least_bits) {
            least_bits = bits;
            best = order;
        }
    }
    return best;
}

/* At most 32 bits. */
static void put_few_bits(struct bit_writer *writer, uint64_t bits, unsigned count)
{
    writer->bits |= bits << writer->count;
    writer->count += count;

    uint64_t word = htole64(writer->bits);
    memcpy(writer->next, &word, sizeof word);
    writer->next += writer->count / 8;
    writer->bits >>= writer->count & ~7U;
    writer->count %= 8;
}

static void put_bits(struct bit_writer *writer, uint64_t bits, unsigned count)
{
    if (count > 32) {
        put_few_bits(writer, low_bits(bits, 32), 32);
        bits >>= 32;
        count -= 32;
    }
    put_few_bits(writer, bits, count);
}

void column_encode(const uint64_t *values, size_t count, struct buffer *out)
{
    size_t zeroes = 0;

    while (zeroes < count && values[zeroes] == 0)
        zeroes++;
    if (zeroes == count) {
        buffer_put_byte(out, 0);
        return;
    }

    unsigned order = best_order(values, count);
    buffer_put_byte(out, (uint8_t)(order + 1));

    /* A value takes at most 127 bits, and the writer always stores a whole word. */
    struct bit_writer writer = {.next = buffer_reserve(out, count * 16 + 8)};
    for (size_t i = 0; i < count; i++) {
        uint64_t shifted = values[i] + ((uint64_t)1 << order);
        unsigned top = top_bit(shifted);

        put_bits(&writer, (uint64_t)1 << (top - order), top - order + 1);
        put_bits(&writer, low_bits(shifted, top), top);
    }
    out->len = (size_t)(writer.next - out->data) + (writer.count > 0);
}

/* The next 32 bits, with zeroes past the end. */
static uint32_t peek_bits(const struct bit_reader *reader)
{
    size_t byte = reader->position / 8;
    uint64_t word = 0;

    if (byte + sizeof word <= reader->bytes.len)
        memcpy(&word, reader->bytes.data + byte, sizeof word);
    else if (byte < reader->bytes.len)
        memcpy(&word, reader->bytes.data + byte, reader->bytes.len - byte);
    return (uint32_t)(le64toh(word) >> reader->position % 8);
}

static uint64_t take_bits(struct bit_reader *reader, unsigned count)
{
    uint64_t bits = 0;

    for (unsigned taken = 0; taken < count;) {
        unsigned step = MIN(count - taken, 32);

        bits |= low_bits(peek_bits(reader), step) << taken;
        reader->position += step;
        taken += step;
    }
    return bits;
}

/* Skips to just past the next one bit. Gives 64 or more if there is none in reach. */
static unsigned take_zeroes(struct bit_reader *reader)
{
    for (unsigned zeroes = 0; zeroes < 64; zeroes += 32) {
        uint32_t bits = peek_bits(reader);

        if (bits != 0) {
            reader->position += (unsigned)__builtin_ctz(bits) + 1;
            return zeroes + (unsigned)__builtin_ctz(bits);
        }
        reader->position += 32;
    }
    return 64;
}

void column_decode(struct cursor *in, uint64_t *values, size_t count)
{
    unsigned head = (unsigned)cursor_fixed(in, 1);
    struct bit_reader reader = {.bytes = span_of(in->next, in->left)};

    memset(values, 0, count * sizeof *values);
    for (size_t i = 0; i < count && head != 0; i++) {
        unsigned order = head - 1;
        unsigned top = order + take_zeroes(&reader);

        if (order > ORDER_MAX || top > 63) {
            cursor_fail(in);
            return;
        }
        values[i] = ((uint64_t)1 << top | take_bits(&reader, top)) - ((uint64_t)1 << order);
    }
    cursor_take(in, (reader.position + 7) / 8);
}
