#include "server/store/segment.h"

#include <unistd.h>

/* A window is rolled up once its last slots have been sealed, and once late data has stopped coming for a while. */
#define ROLLUP_AFTER_END_SECONDS 15
#define ROLLUP_AFTER_CHANGE_SECONDS 6

struct segment *segment_open(struct files *files, int64_t day, int64_t now_us, struct error *err)
{
    struct database *aggregates = files_open_to_write(files, day, FILE_AGGREGATES, err);

    if (!aggregates)
        return NULL;

    struct segment *segment = memory_new(1, sizeof *segment);
    segment->files = files;
    segment->day = day;
    segment->aggregates = aggregates;
    segment->used_us = now_us;
    segment->series_count = -1;

    database_start_log(aggregates);
    database_run(aggregates, "INSERT INTO segment SELECT ?, 0 WHERE NOT EXISTS (SELECT 1 FROM segment)",
                 sql_int(day * SECONDS_PER_DAY));
    if (database_check(aggregates, err))
        return segment;

    segment_rollback(segment);
    segment_close(segment);
    return NULL;
}

static void drop_pending(struct segment *segment)
{
    for (size_t i = 0; i < segment->pending.count; i++)
        buffer_fini(&segment->pending.items[i].entries);
    array_fini(&segment->pending);
    hash_index_fini(&segment->pending_index);
    segment->changed = false;
}

static void drop_memory(struct segment *segment)
{
    drop_pending(segment);
    for (uint32_t id = 0; id < segment->services.count; id++)
        segment_unload_service(segment, id);
    array_fini(&segment->services);
    segment->series_count = -1;
}

void segment_close(struct segment *segment)
{
    if (!segment)
        return;
    drop_memory(segment);
    segment_close_detail(segment);
    database_close(segment->aggregates);
    free(segment);
}

bool segment_finish(struct segment *segment)
{
    struct error ignored;

    /* Opened even if this run never needed it, since a killed one may have left its log. */
    if (segment_open_detail(segment, false, &ignored) && !database_end_log(segment->detail))
        return false;
    segment_close_detail(segment);

    database_shrink(segment->aggregates, 0);
    if (!database_failure(segment->aggregates))
        return database_end_log(segment->aggregates);
    segment_rollback(segment);
    return false;
}

bool segment_open_detail(struct segment *segment, bool create, struct error *err)
{
    struct path path = folder_segment_path(segment->files->directory, segment->day, FILE_DETAIL);

    if (segment->detail)
        return true;
    if (!create && access(path.text, F_OK) != 0)
        return error_set_errno(err, "%s", path.text);

    segment->detail = files_open_to_write(segment->files, segment->day, FILE_DETAIL, err);
    if (!segment->detail)
        return false;

    database_start_log(segment->detail);
    if (database_check(segment->detail, err))
        return true;
    files_note_failure(segment->files, segment->day, FILE_DETAIL, segment->detail);
    segment_close_detail(segment);
    return false;
}

void segment_close_detail(struct segment *segment)
{
    database_close(segment->detail);
    segment->detail = NULL;
}

static struct loaded_service *load_service(struct segment *segment, uint32_t id)
{
    struct database *database = segment->aggregates;
    struct loaded_service *service = memory_new(1, sizeof *service);
    sqlite3_stmt *row = database_query(database, "SELECT name FROM services WHERE id = ?", sql_int(id));
    struct span name = database_step(database, row) ? database_column(row, 0) : (struct span){0};

    service->name = memory_format("%.*s", SPAN_FORMAT(name));
    service->table = stack_table_load(database, id);
    service->series_count = database_integer(
        database, "SELECT count(*) FROM families JOIN series ON family = families.id WHERE service = ?", sql_int(id));
    segment_account(segment, service);
    return service;
}

struct loaded_service *segment_service(struct segment *segment, uint32_t id, int64_t now_us)
{
    array_extend(&segment->services, (size_t)id + 1);
    if (!segment->services.items[id])
        segment->services.items[id] = load_service(segment, id);

    segment->services.items[id]->used_us = now_us;
    return segment->services.items[id];
}

void segment_account(struct segment *segment, struct loaded_service *service)
{
    segment->dictionary_bytes -= service->bytes;
    service->bytes = stack_table_bytes(service->table);
    segment->dictionary_bytes += service->bytes;
}

void segment_unload_service(struct segment *segment, uint32_t id)
{
    struct loaded_service *service = id < segment->services.count ? segment->services.items[id] : NULL;

    if (!service)
        return;
    segment->dictionary_bytes -= service->bytes;
    segment->services.items[id] = NULL;
    stack_table_free(service->table);
    free(service->name);
    free(service);
}

int64_t segment_series_count(struct segment *segment)
{
    if (segment->series_count < 0)
        segment->series_count = database_integer(segment->aggregates, "SELECT count(*) FROM series");
    return segment->series_count;
}

struct buffer *segment_journal_row(struct segment *segment, uint32_t family, uint32_t slot)
{
    struct hash_probe probe = hash_index_probe(&segment->pending_index, hash_mix(family, slot));
    uint32_t index;

    while (hash_index_next(&segment->pending_index, &probe, &index)) {
        struct pending_row *row = &segment->pending.items[index];

        if (row->family == family && row->slot == slot)
            return &row->entries;
    }

    hash_index_add(&segment->pending_index, probe.hash, (uint32_t)segment->pending.count);
    struct pending_row *row = array_push(&segment->pending);
    *row = (struct pending_row){.family = family, .slot = slot};
    return &row->entries;
}

bool segment_commit(struct segment *segment, ZSTD_CCtx *compressor, struct buffer *services, struct error *err)
{
    for (size_t id = 0; id < segment->services.count; id++) {
        struct loaded_service *service = segment->services.items[id];

        if (service && service->changed) {
            stack_table_save(service->table, segment->aggregates, compressor);
            buffer_put_sized(services, span_of_text(service->name));
            service->changed = false;
        }
    }

    for (size_t i = 0; i < segment->pending.count; i++) {
        const struct pending_row *row = &segment->pending.items[i];

        database_run(segment->aggregates, "INSERT INTO journal (family, slot, entries) VALUES (?, ?, ?)",
                     sql_int(row->family), sql_int(row->slot), sql_blob(buffer_span(&row->entries)));
    }

    drop_pending(segment);
    database_commit(segment->aggregates);
    return database_check(segment->aggregates, err);
}

bool segment_commit_upkeep(struct segment *segment, struct error *err)
{
    if (!database_check(segment->aggregates, err))
        return false;
    if (segment->detail)
        database_commit(segment->detail);
    if (!database_check(segment->detail, err))
        return false;
    database_commit(segment->aggregates);
    return database_check(segment->aggregates, err);
}

void segment_rollback(struct segment *segment)
{
    files_note_failure(segment->files, segment->day, FILE_AGGREGATES, segment->aggregates);
    files_note_failure(segment->files, segment->day, FILE_DETAIL, segment->detail);
    database_rollback(segment->aggregates);
    if (segment->detail)
        database_rollback(segment->detail);
    drop_memory(segment);
}

void segment_mark_stale(struct segment *segment, struct window window, int64_t now_us)
{
    int64_t end = segment_slot_us(segment, window.slot + level_slots(window.level)) / US_PER_SECOND;
    int64_t due = MAX(end + ROLLUP_AFTER_END_SECONDS, now_us / US_PER_SECOND + ROLLUP_AFTER_CHANGE_SECONDS);

    database_run(segment->aggregates,
                 "INSERT INTO stale VALUES (?, 1, ?) "
                 "ON CONFLICT DO UPDATE SET changes = changes + 1, due = excluded.due",
                 sql_int(key_first(window, false)), sql_int(due));
}
