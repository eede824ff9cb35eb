#include "server/store/check_rollups.h"

#include "server/model/coverage.h"
#include "server/store/blob.h"

struct window_balance {
    int64_t key;
    uint64_t stacks;
    uint8_t *readings[2]; /* A gauge's slots, as the slots and as the rollup have them. */
};

struct marking {
    uint8_t *readings;
    uint32_t first_slot;
};

static size_t readings_bytes(int64_t key)
{
    return (level_slots(window_of_key(key).level) + 7) / 8;
}

static struct window_balance *need_balance(struct rollup_ledger *ledger, int64_t key, bool gauge)
{
    struct hash_probe probe = hash_index_probe(&ledger->index, hash_mix((uint64_t)key >> 24, 0));
    uint32_t index;

    while (hash_index_next(&ledger->index, &probe, &index)) {
        if (ledger->windows.items[index].key == key)
            return &ledger->windows.items[index];
    }

    hash_index_add(&ledger->index, probe.hash, (uint32_t)ledger->windows.count);
    struct window_balance *balance = array_push(&ledger->windows);
    *balance = (struct window_balance){.key = key};
    for (size_t i = 0; gauge && i < COUNT_OF(balance->readings); i++)
        balance->readings[i] = memory_new(readings_bytes(key), 1);
    return balance;
}

static void mark_reading(void *context, uint32_t slot)
{
    struct marking *marking = context;

    bit_set(marking->readings, slot - marking->first_slot);
}

static uint64_t digest_stacks(const struct blob_row *row)
{
    struct blob_reader blob = blob_read(blob_row_stacks(row), row->count);
    uint64_t period = hash_mix(row->period.numerator, row->period.denominator);
    uint64_t digest = 0;

    while (blob_next(&blob))
        digest += blob.count * (hash_mix(period, blob.stack) | 1);
    return digest;
}

static void post(struct rollup_ledger *ledger, const struct blob_row *row, struct window window, bool by_series,
                 uint64_t digest, bool gauge)
{
    struct window_balance *balance = need_balance(ledger, key_first(window, by_series), gauge);
    bool is_rollup = row->window.level != LEVEL_SLOT;

    if (by_series)
        digest *= hash_mix(row->series, 0) | 1;
    balance->stacks += is_rollup ? -digest : digest;
    if (gauge)
        blob_row_each_slot(row, mark_reading, &(struct marking){balance->readings[is_rollup], window.slot});
}

void rollup_ledger_add(struct rollup_ledger *ledger, const struct blob_row *row, bool gauge)
{
    uint64_t digest = digest_stacks(row);

    if (row->window.level != LEVEL_SLOT) {
        post(ledger, row, row->window, row->series != 0, digest, gauge);
        return;
    }

    for (enum level level = LEVEL_5_MINUTES; level <= LEVEL_DAY; level++) {
        struct window window = window_around(level, row->window.slot, row->window.family);

        post(ledger, row, window, false, digest, gauge);
        if (level != LEVEL_DAY)
            post(ledger, row, window, true, digest, gauge);
    }
}

static bool is_even(const struct window_balance *balance)
{
    return balance->stacks == 0 && (!balance->readings[0] || memcmp(balance->readings[0], balance->readings[1],
                                                                    readings_bytes(balance->key)) == 0);
}

void rollup_ledger_settle(const struct rollup_ledger *ledger, struct database *aggregates)
{
    for (size_t i = 0; i < ledger->windows.count; i++) {
        struct window window = window_of_key(ledger->windows.items[i].key);

        if (!is_even(&ledger->windows.items[i]) &&
            !database_integer(aggregates, "SELECT 1 FROM stale WHERE key = ?", sql_int(key_first(window, false))))
            database_corrupt(aggregates, "the rollup of family %u over %u slots from slot %u differs from their sum",
                             window.family, level_slots(window.level), window.slot);
    }
}

void rollup_ledger_fini(struct rollup_ledger *ledger)
{
    for (size_t i = 0; i < ledger->windows.count; i++) {
        free(ledger->windows.items[i].readings[0]);
        free(ledger->windows.items[i].readings[1]);
    }
    array_fini(&ledger->windows);
    hash_index_fini(&ledger->index);
}
