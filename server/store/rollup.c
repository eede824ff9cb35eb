/*
 * Rollups, the store's only chore. A stale window is summed from the levels below it, in a snapshot and off the
 * writer's thread. The writer then swaps the result in, unless the window has changed meanwhile: it is still stale
 * then, so queries stay exact, and it comes due again.
 */
#include "common/log.h"
#include "server/store/blob.h"
#include "server/store/scan.h"
#include "server/store/slot_sample.h"
#include "server/store/store_state.h"

#define WINDOWS_PER_CHORE 256
/* A chore starts no further window after this much output, which the writer stores in a few tens of milliseconds. */
#define ENOUGH_OUTPUT_BYTES (4 * MIB)
#define LOOK_EVERY_US US_PER_SECOND

struct part {
    int64_t key;
    uint32_t series;
    struct period period;
};

struct rolled_row {
    uint32_t series;
    struct period period;
    uint64_t count;
    size_t begin; /* Of its slots in the chore's `bytes`. Its stacks follow them. */
    size_t slots_len;
    size_t stacks_len;
};

struct rolled_window {
    struct window window;
    int64_t changes; /* As the snapshot had it; 0 if the window was not done. */
    bool too_large;
    size_t first_row;
    size_t end_row;
};

struct store_chore {
    struct files *files;
    int64_t day;
    uint64_t erasures;
    size_t limit_bytes;

    ARRAY(struct rolled_window) windows;
    ARRAY(struct rolled_row) rows;
    struct buffer bytes;
    struct error failure;
};

/* A row in the making. */
struct sum {
    struct tally tally;
    uint8_t slots[SLOTS_PER_DAY / 8];
    uint32_t first_slot;
    bool begun;
};

struct roller {
    struct store_chore *chore;
    struct database *database;
    struct window window;
    bool gauge;
    ARRAY(struct part) parts;
    struct sum series;
    struct sum service;
};

struct store_chore *store_take_chore(struct store *store, int64_t now_us)
{
    if (store->chore_is_out || !has_passed(now_us, store->no_chore_since_us, LOOK_EVERY_US))
        return NULL;

    struct store_chore *chore = memory_new(1, sizeof *chore);
    *chore = (struct store_chore){
        .files = &store->files, .erasures = store->erasures, .limit_bytes = store->config.chore_bytes};

    /* The shortest windows have the highest keys. They go first, so that the longer ones are made from them. */
    for (size_t i = 0; i < store->segments.count && chore->windows.count == 0; i++) {
        struct segment *segment = store->segments.items[i];
        sqlite3_stmt *due = database_query(segment->aggregates,
                                           "SELECT key FROM stale WHERE due <= ?1 AND key >> 60 = "
                                           "(SELECT max(key) >> 60 FROM stale WHERE due <= ?1) LIMIT ?2",
                                           sql_int(now_us / US_PER_SECOND), sql_int(WINDOWS_PER_CHORE));
        struct error err;

        chore->day = segment->day;
        while (database_step(segment->aggregates, due))
            *array_push(&chore->windows) =
                (struct rolled_window){.window = window_of_key(sqlite3_column_int64(due, 0))};
        if (!database_check(segment->aggregates, &err))
            store_fail_segment(store, segment, now_us, &err);
    }

    store->chore_is_out = chore->windows.count > 0;
    if (store->chore_is_out)
        return chore;
    store->no_chore_since_us = now_us;
    free(chore);
    return NULL;
}

static bool is_over_limit(const struct roller *roller)
{
    const struct store_chore *chore = roller->chore;

    return array_bytes(&roller->parts) + array_bytes(&chore->rows) + chore->bytes.capacity > chore->limit_bytes;
}

static bool list_part(void *context, const struct blob_row *row)
{
    struct roller *roller = context;

    *array_push(&roller->parts) = (struct part){row->key, row->series, row->period};
    return !is_over_limit(roller);
}

static int compare_parts(const void *a, const void *b)
{
    const struct part *first = a;
    const struct part *second = b;
    int order = period_compare(first->period, second->period);

    return order ? order : COMPARE(first->series, second->series);
}

static void end_row(struct roller *roller, struct sum *sum, uint32_t series, struct period period)
{
    struct store_chore *chore = roller->chore;
    struct rolled_row row = {.series = series, .period = period, .begin = chore->bytes.len};

    if (!sum->begun)
        return;
    if (roller->gauge) {
        row.slots_len = (level_slots(roller->window.level) + 7) / 8;
        buffer_put(&chore->bytes, span_of(sum->slots, row.slots_len));
        memset(sum->slots, 0, row.slots_len);
    }
    row.count = tally_take(&sum->tally, &chore->bytes);
    row.stacks_len = chore->bytes.len - row.begin - row.slots_len;
    *array_push(&chore->rows) = row;
    sum->begun = false;
}

static void add_slot(void *context, uint32_t slot)
{
    struct sum *sum = context;

    bit_set(sum->slots, slot - sum->first_slot);
}

static void add_row(struct roller *roller, struct sum *sum, uint32_t series, const struct blob_row *row)
{
    if (!tally_has_room(&sum->tally, row->count))
        end_row(roller, sum, series, row->period);
    if (!tally_add_blob(&sum->tally, blob_row_stacks(row), row->count))
        database_corrupt(roller->database, "blob %lld is damaged", (long long)row->key);

    sum->first_slot = roller->window.slot;
    sum->begun = true;
    if (roller->gauge)
        blob_row_each_slot(row, add_slot, sum);
}

static bool sum_parts(struct roller *roller)
{
    bool by_series = roller->window.level != LEVEL_DAY;
    struct blob_row row;

    array_sort(&roller->parts, compare_parts);
    for (size_t i = 0; i < roller->parts.count; i++) {
        const struct part *part = &roller->parts.items[i];
        bool is_last = i + 1 == roller->parts.count;

        if (!scan_fetch(roller->database, part->key, &row) || is_over_limit(roller))
            return false;
        if (by_series)
            add_row(roller, &roller->series, part->series, &row);
        add_row(roller, &roller->service, 0, &row);

        if (is_last || compare_parts(part, part + 1) != 0)
            end_row(roller, &roller->series, part->series, part->period);
        if (is_last || period_compare(part->period, part[1].period) != 0)
            end_row(roller, &roller->service, 0, part->period);
    }
    return true;
}

/* False if the chore should do no more. */
static bool roll_window(struct roller *roller, struct rolled_window *rolled)
{
    struct window window = rolled->window;
    struct scan scan = {
        .database = roller->database,
        .family = window.family,
        .from_slot = window.slot,
        .until_slot = window.slot + level_slots(window.level),
        .coarsest = window.level - 1,
        .by_series = window.level != LEVEL_DAY,
        .visit = list_part,
        .context = roller,
    };

    if (window.level == LEVEL_SLOT || scan.until_slot > SLOTS_PER_DAY || window.slot % level_slots(window.level)) {
        database_corrupt(roller->database, "a stale window starts at slot %u", window.slot);
        return false;
    }

    roller->window = window;
    roller->parts.count = 0;
    roller->gauge =
        database_integer(roller->database, "SELECT flags FROM families WHERE id = ?", sql_int(window.family)) &
        SERIES_GAUGE;
    rolled->changes = database_integer(roller->database, "SELECT changes FROM stale WHERE key = ?",
                                       sql_int(key_first(window, false)));

    rolled->first_row = roller->chore->rows.count;
    rolled->too_large = !scan_run(&scan) || !sum_parts(roller);
    rolled->end_row = roller->chore->rows.count;
    return !rolled->too_large && roller->chore->bytes.len < MIN(ENOUGH_OUTPUT_BYTES, roller->chore->limit_bytes / 8);
}

void store_run_chore(struct store_chore *chore)
{
    struct roller roller = {.chore = chore};

    roller.database = files_open_to_read(chore->files, chore->day, NULL, &chore->failure);
    if (!roller.database)
        return;

    for (size_t i = 0; i < chore->windows.count && roll_window(&roller, &chore->windows.items[i]); i++)
        continue;

    database_check(roller.database, &chore->failure);
    files_note_failure(chore->files, chore->day, FILE_AGGREGATES, roller.database);
    database_close(roller.database);
    array_fini(&roller.parts);
    tally_fini(&roller.series.tally);
    tally_fini(&roller.service.tally);
}

static void store_rows(struct database *database, const struct store_chore *chore, const struct rolled_window *rolled)
{
    for (int by_series = 0; by_series <= (rolled->window.level != LEVEL_DAY); by_series++) {
        int64_t key = key_first(rolled->window, by_series);

        database_run(database, "DELETE FROM blobs WHERE key BETWEEN ? AND ?", sql_int(key),
                     sql_int(key_last(rolled->window, by_series)));

        for (size_t i = rolled->first_row; i < rolled->end_row; i++) {
            const struct rolled_row *row = &chore->rows.items[i];
            const uint8_t *bytes = chore->bytes.data + row->begin;

            if ((row->series != 0) == by_series)
                database_run(database, "INSERT INTO blobs VALUES (?, ?, ?, ?, ?, ?, ?)", sql_int(key++),
                             sql_int(row->series), sql_int(row->period.numerator), sql_int(row->period.denominator),
                             sql_int(row->count), sql_blob_or_null(span_of(bytes, row->slots_len)),
                             sql_blob(span_of(bytes + row->slots_len, row->stacks_len)));
        }
    }
}

static void store_window(struct segment *segment, const struct store_chore *chore, const struct rolled_window *rolled,
                         int64_t now_us)
{
    int64_t key = key_first(rolled->window, false);

    if (rolled->too_large || rolled->end_row - rolled->first_row > ORDINAL_MAX) {
        log_warning("the rollup from %s needs more memory than --max-memory allows; queries of it will be slower",
                    timestamp_format(segment_slot_us(segment, rolled->window.slot)).text);
        database_run(segment->aggregates, "UPDATE stale SET due = ? WHERE key = ?",
                     sql_int(now_us / US_PER_SECOND + SECONDS_PER_DAY), sql_int(key));
    } else if (database_run(segment->aggregates, "DELETE FROM stale WHERE key = ? AND changes = ?", sql_int(key),
                            sql_int(rolled->changes))) {
        store_rows(segment->aggregates, chore, rolled);
    }
}

static bool store_windows(struct store *store, struct segment *segment, struct store_chore *chore, int64_t now_us)
{
    struct error err;

    buffer_reserve(&chore->bytes, 0);
    database_begin(segment->aggregates);
    for (size_t i = 0; i < chore->windows.count; i++)
        store_window(segment, chore, &chore->windows.items[i], now_us);

    store->bytes_since_upkeep += chore->bytes.len;
    return segment_commit_upkeep(segment, &err) || store_fail_segment(store, segment, now_us, &err);
}

void store_finish_chore(struct store *store, struct store_chore *chore, int64_t now_us)
{
    struct segment *segment = store_find_segment(store, chore->day);
    bool is_current = segment && chore->erasures == store->erasures;

    if (is_current && chore->failure.code)
        store_note_trouble(store, now_us, &chore->failure);
    if (!is_current || chore->failure.code || !store_windows(store, segment, chore, now_us))
        store->no_chore_since_us = now_us;

    store->chore_is_out = false;
    array_fini(&chore->windows);
    array_fini(&chore->rows);
    buffer_fini(&chore->bytes);
    free(chore);
}
