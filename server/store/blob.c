#include "server/store/blob.h"

void tally_fini(struct tally *tally)
{
    array_fini(&tally->counts);
    array_fini(&tally->present);
}

void tally_widen(struct tally *tally, uint32_t stack)
{
    array_extend(&tally->present, (size_t)stack / 64 + 1);
    array_extend(&tally->counts, tally->present.count * 64);
}

/* Reads ahead, because a damaged blob could otherwise ask for half a gigabyte before its end gives it away. */
static bool widen_for_rest(struct tally *tally, struct blob_reader rest)
{
    while (blob_next(&rest))
        continue;
    if (blob_was_sound(&rest))
        tally_widen(tally, rest.stack);
    return blob_was_sound(&rest);
}

bool tally_add_blob(struct tally *tally, struct span blob, uint64_t count)
{
    struct blob_reader reader = blob_read(blob, count);

    while (blob_next(&reader)) {
        if (reader.stack >= tally->counts.count && !widen_for_rest(tally, reader))
            return false;
        tally_add(tally, reader.stack, reader.count);
    }
    return blob_was_sound(&reader);
}

uint64_t tally_take(struct tally *tally, struct buffer *out)
{
    uint64_t total = tally->total;
    size_t words = MIN(tally->present.count, (size_t)tally->last_stack / 64 + 1);
    size_t previous = 0;

    for (size_t word = 0; word < words; word++) {
        for (uint64_t bits = tally->present.items[word]; bits != 0; bits &= bits - 1) {
            size_t stack = word * 64 + (size_t)__builtin_ctzll(bits);
            uint64_t count = tally->counts.items[stack];

            buffer_put_varint(out, (stack - previous) << 1 | (count != 1));
            if (count != 1)
                buffer_put_varint(out, count);
            tally->counts.items[stack] = 0;
            previous = stack;
        }
        tally->present.items[word] = 0;
    }
    tally->last_stack = 0;
    tally->total = 0;
    return total;
}
