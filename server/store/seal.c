#include "server/store/seal.h"

#include "server/store/blob.h"
#include "server/store/detail.h"
#include "server/store/journal.h"

/* Time for a slot's last batches to arrive, so that it gets one blob a series and not two. */
#define GRACE_US (2 * US_PER_SECOND)
#define OVERDUE_US (20 * US_PER_SECOND)
/* Of journal rows in memory at once. A slot with more is sealed in several rounds. */
#define ROUND_BYTES (8 * MIB)

struct sealer {
    struct segment *segment;
    bool with_detail;

    struct buffer rows;
    ARRAY(struct journal_entry) entries;
    struct slot_samples samples;
    struct tally tally;
    struct buffer encoded;

    /* Of the round. */
    int64_t first_id;
    int64_t blob_key;
    int64_t detail_key;
};

/* Gives the last id read, or 0 if there are no rows. */
static int64_t read_rows(struct sealer *sealer, struct window window)
{
    struct database *database = sealer->segment->aggregates;
    sqlite3_stmt *rows =
        database_query(database, "SELECT id, entries FROM journal WHERE family = ? AND slot = ? ORDER BY id",
                       sql_int(window.family), sql_int(window.slot));
    int64_t last_id = 0;

    sealer->rows.len = 0;
    while (sealer->rows.len < ROUND_BYTES && database_step(database, rows)) {
        if (last_id == 0)
            sealer->first_id = sqlite3_column_int64(rows, 0);
        last_id = sqlite3_column_int64(rows, 0);
        buffer_put(&sealer->rows, database_column(rows, 1));
    }
    sqlite3_reset(rows);
    return last_id;
}

static int compare_series(const struct journal_entry *a, const struct journal_entry *b)
{
    return a->series != b->series ? COMPARE(a->series, b->series) : period_compare(a->period, b->period);
}

/* Within a series, the order of arrival, which is nearly always that of time. */
static int compare_entries(const void *a, const void *b)
{
    const struct journal_entry *first = a;
    const struct journal_entry *second = b;
    int order = compare_series(first, second);

    return order ? order : COMPARE((uintptr_t)first->samples.data, (uintptr_t)second->samples.data);
}

static void index_entries(struct sealer *sealer)
{
    struct cursor rows = cursor_of(buffer_span(&sealer->rows));
    struct journal_entry entry;

    sealer->entries.count = 0;
    while (journal_next_entry(&rows, &entry))
        *array_push(&sealer->entries) = entry;
    if (rows.failed)
        database_corrupt(sealer->segment->aggregates, "journal row %lld or a later one is damaged",
                         (long long)sealer->first_id);
    array_sort(&sealer->entries, compare_entries);
}

static void write_blob(struct sealer *sealer, const struct journal_entry *entry)
{
    sealer->encoded.len = 0;
    uint64_t count = tally_take(&sealer->tally, &sealer->encoded);

    database_run(sealer->segment->aggregates, "INSERT INTO blobs VALUES (?, ?, ?, ?, ?, NULL, ?)",
                 sql_int(sealer->blob_key++), sql_int(entry->series), sql_int(entry->period.numerator),
                 sql_int(entry->period.denominator), sql_int(count), sql_blob(buffer_span(&sealer->encoded)));
}

static void write_detail(struct sealer *sealer, const struct journal_entry *entry)
{
    for (size_t first = 0; first < sealer->samples.count; first += DETAIL_ROW_MAX_SAMPLES) {
        sealer->encoded.len = 0;
        detail_encode(sealer->samples.items + first, MIN(sealer->samples.count - first, DETAIL_ROW_MAX_SAMPLES),
                      &sealer->encoded);
        database_run(sealer->segment->detail, "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?)",
                     sql_int(sealer->detail_key++), sql_int(sealer->first_id), sql_int(entry->series),
                     sql_int(entry->period.numerator), sql_int(entry->period.denominator),
                     sql_blob(buffer_span(&sealer->encoded)));
    }
    sealer->samples.count = 0;
}

static void seal_entry(struct sealer *sealer, const struct journal_entry *entry, bool ends_series)
{
    size_t first = sealer->samples.count;

    if (!journal_read_samples(entry, &sealer->samples))
        database_corrupt(sealer->segment->aggregates, "the journal's samples of series %u are damaged", entry->series);

    for (size_t i = first; i < sealer->samples.count; i++) {
        const struct slot_sample *sample = &sealer->samples.items[i];

        if (!tally_has_room(&sealer->tally, sample->count))
            write_blob(sealer, entry);
        tally_add(&sealer->tally, sample->stack, sample->count);
    }

    if (!sealer->with_detail || !entry->has_detail)
        sealer->samples.count = first;
    if (ends_series || sealer->samples.count >= DETAIL_ROW_MAX_SAMPLES)
        write_detail(sealer, entry);
    if (ends_series)
        write_blob(sealer, entry);
}

/* False if the slot has too few ordinals left. Its rows then stay in the journal, where queries find them too. */
static bool choose_keys(struct sealer *sealer, struct window window)
{
    struct segment *segment = sealer->segment;
    int64_t first = key_first(window, true);
    int64_t last = key_last(window, true);

    sealer->blob_key = database_integer(segment->aggregates,
                                        "SELECT coalesce(max(key) + 1, ?1) FROM blobs WHERE key BETWEEN ?1 AND ?2",
                                        sql_int(first), sql_int(last));
    sealer->detail_key = first;

    if (segment->detail) {
        database_begin(segment->detail);
        database_run(segment->detail, "DELETE FROM samples WHERE key BETWEEN ? AND ? AND journal >= ?", sql_int(first),
                     sql_int(last), sql_int(sealer->first_id));
        sealer->detail_key = database_integer(
            segment->detail, "SELECT coalesce(max(key) + 1, ?1) FROM samples WHERE key BETWEEN ?1 AND ?2",
            sql_int(first), sql_int(last));
    }

    /* Whatever needs a row of its own takes more than four bytes of journal. */
    return MAX(sealer->blob_key, sealer->detail_key) <= last - (int64_t)sealer->rows.len / 4;
}

static void seal_slot(struct sealer *sealer, struct window window, int64_t now_us)
{
    struct segment *segment = sealer->segment;
    int64_t last_id;

    database_begin(segment->aggregates);
    while ((last_id = read_rows(sealer, window)) != 0 && choose_keys(sealer, window)) {
        index_entries(sealer);
        for (size_t i = 0; i < sealer->entries.count; i++) {
            const struct journal_entry *entry = &sealer->entries.items[i];

            seal_entry(sealer, entry, i + 1 == sealer->entries.count || compare_series(entry, entry + 1) != 0);
        }
        database_run(segment->aggregates, "DELETE FROM journal WHERE family = ? AND slot = ? AND id <= ?",
                     sql_int(window.family), sql_int(window.slot), sql_int(last_id));
    }

    for (enum level level = LEVEL_5_MINUTES; level <= LEVEL_DAY; level++)
        segment_mark_stale(segment, window_around(level, window.slot, window.family), now_us);
}

static void note_journal_age(struct segment *segment, int64_t now_us)
{
    segment->journal_id_last_pass = database_integer(segment->aggregates, "SELECT max(id) FROM journal");

    if (has_passed(now_us, segment->overdue_marked_us, OVERDUE_US)) {
        segment->journal_id_overdue = segment->journal_id_next_overdue;
        segment->journal_id_next_overdue = segment->journal_id_last_pass;
        segment->overdue_marked_us = now_us;
    }
}

bool seal_segment(struct store *store, struct segment *segment, enum seal_scope scope, int64_t now_us,
                  struct error *err)
{
    struct database *database = segment->aggregates;
    struct sealer sealer = {.segment = segment};
    ARRAY(struct window) due = {0};

    sqlite3_stmt *slots = database_query(
        database, "SELECT family, slot, min(id), max(id) FROM journal GROUP BY family, slot ORDER BY slot, family");
    while (database_step(database, slots)) {
        uint32_t family = (uint32_t)sqlite3_column_int64(slots, 0);
        uint32_t slot = (uint32_t)sqlite3_column_int64(slots, 1);
        bool has_ended = segment_slot_us(segment, (int64_t)slot + 1) + GRACE_US <= now_us;
        bool is_quiet = sqlite3_column_int64(slots, 3) <= segment->journal_id_last_pass;

        if (family > FAMILY_MAX_ID || slot >= SLOTS_PER_DAY)
            database_corrupt(database, "the journal has a row for slot %u of family %u", slot, family);
        if (scope == SEAL_ALL || (has_ended && is_quiet) ||
            sqlite3_column_int64(slots, 2) <= segment->journal_id_overdue)
            *array_push(&due) = window_around(LEVEL_SLOT, slot, family);
    }
    note_journal_age(segment, now_us);

    bool ok = true;
    for (size_t i = 0; ok && i < due.count; i++) {
        sealer.with_detail = store->config.detail_retention_us > 0 && segment_slot_us(segment, due.items[i].slot + 1) >
                                                                          now_us - store->config.detail_retention_us;
        ok = !sealer.with_detail || segment_open_detail(segment, true, err);
        if (ok)
            seal_slot(&sealer, due.items[i], now_us);
    }
    ok = ok && segment_commit_upkeep(segment, err);

    array_fini(&due);
    buffer_fini(&sealer.rows);
    array_fini(&sealer.entries);
    array_fini(&sealer.samples);
    tally_fini(&sealer.tally);
    buffer_fini(&sealer.encoded);
    return ok || store_fail_segment(store, segment, now_us, err);
}
