#include "server/store/family.h"

#include "server/model/labels.h"

static char *copy_column(sqlite3_stmt *row, int column)
{
    struct span text = database_column(row, column);

    return memory_format("%.*s", SPAN_FORMAT(text));
}

void families_load(struct families *families, struct database *database, const struct selector *selector,
                   const char *type)
{
    sqlite3_stmt *rows =
        database_query(database, "SELECT families.id, service, name, type, unit, flags, over_budget "
                                 "FROM families JOIN services ON services.id = service ORDER BY service");

    while (database_step(database, rows)) {
        if ((type && !span_is(database_column(rows, 3), type)) ||
            !selector_accepts_service(selector, database_column(rows, 2)))
            continue;

        *array_push(families) = (struct family){
            .id = (uint16_t)sqlite3_column_int(rows, 0),
            .service_id = (uint16_t)sqlite3_column_int(rows, 1),
            .service = copy_column(rows, 2),
            .type = copy_column(rows, 3),
            .unit = copy_column(rows, 4),
            .flags = (uint32_t)sqlite3_column_int(rows, 5),
            .over_budget = (unsigned)sqlite3_column_int(rows, 6),
        };
    }
}

void families_fini(struct families *families)
{
    for (size_t i = 0; i < families->count; i++) {
        free(families->items[i].service);
        free(families->items[i].type);
        free(families->items[i].unit);
    }
    array_fini(families);
}

static bool accepts_labels(const struct selector *selector, uint64_t skipped, struct span labels)
{
    for (size_t i = 0; i < selector->matchers.count; i++) {
        const struct matcher *matcher = &selector->matchers.items[i];

        if (!(skipped >> i & 1) && !matcher_is_for_service(matcher) &&
            !matcher_accepts(matcher, labels_find(labels, buffer_span(&matcher->name))))
            return false;
    }
    return true;
}

static struct span labels_between(const struct series_pick *pick, size_t begin, size_t end)
{
    return begin == end ? (struct span){0} : span_of(pick->labels.data + begin, end - begin);
}

void series_pick_load(struct series_pick *pick, struct database *database, uint32_t family,
                      const struct selector *selector, uint64_t skipped)
{
    sqlite3_stmt *rows = database_query(database, "SELECT id, labels FROM series WHERE family = ?", sql_int(family));

    pick->is_all = true;
    while (database_step(database, rows)) {
        uint32_t id = (uint32_t)sqlite3_column_int64(rows, 0);
        size_t begin = pick->labels.len;

        if (!labels_pack_json(&pick->labels, database_column(rows, 1)))
            database_corrupt(database, "the labels of series %u are damaged", id);

        if (accepts_labels(selector, skipped, labels_between(pick, begin, pick->labels.len))) {
            hash_index_add(&pick->index, hash_mix(id, 0), (uint32_t)pick->series.count);
            *array_push(&pick->series) = (struct picked_series){id, begin, pick->labels.len};
        } else {
            pick->labels.len = begin;
            pick->is_all = false;
        }
    }
}

void series_pick_fini(struct series_pick *pick)
{
    array_fini(&pick->series);
    hash_index_fini(&pick->index);
    buffer_fini(&pick->labels);
}

bool series_pick_find(const struct series_pick *pick, uint32_t id, struct span *labels)
{
    struct hash_probe probe = hash_index_probe(&pick->index, hash_mix(id, 0));
    uint32_t index;

    while (hash_index_next(&pick->index, &probe, &index)) {
        const struct picked_series *series = &pick->series.items[index];

        if (series->id == id) {
            *labels = labels_between(pick, series->labels_begin, series->labels_end);
            return true;
        }
    }
    return false;
}

bool family_has_sample_label(struct database *database, uint32_t family, struct span name)
{
    return labels_is_of_thread(name) ||
           (!span_is(name, "service") &&
            database_integer(database, "SELECT 1 FROM sample_labels WHERE family = ? AND name = ?", sql_int(family),
                             sql_text(name)));
}

uint64_t family_sample_matchers(struct database *database, uint32_t family, const struct selector *selector)
{
    uint64_t matchers = 0;

    for (size_t i = 0; i < selector->matchers.count; i++) {
        if (family_has_sample_label(database, family, buffer_span(&selector->matchers.items[i].name)))
            matchers |= (uint64_t)1 << i;
    }
    return matchers;
}
