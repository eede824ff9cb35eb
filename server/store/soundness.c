#include "server/store/soundness.h"

#include <string.h>

static const char *text_of(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);

    return text ? text : "";
}

/* Steps to the first row. So plain a statement is refused only for a header that SQLite does not understand. */
static int begin_query(sqlite3 *handle, const char *sql, const char *argument, sqlite3_stmt **row, struct error *err)
{
    int status = sqlite3_prepare_v2(handle, sql, -1, row, NULL);

    if (status == SQLITE_OK && argument)
        status = sqlite3_bind_text(*row, 1, argument, -1, SQLITE_STATIC);
    if (status == SQLITE_OK)
        status = sqlite3_step(*row);
    if (status == SQLITE_ROW || status == SQLITE_DONE)
        return status;

    error_set(err, ERROR_CORRUPT, "%s", sqlite3_errmsg(handle));
    return status == SQLITE_ERROR ? SQLITE_CORRUPT : status;
}

static int check_pages(sqlite3 *file, struct error *err)
{
    sqlite3_stmt *row = NULL;
    int status = begin_query(file, "PRAGMA main.integrity_check(1)", NULL, &row, err);

    if (status == SQLITE_ROW) {
        const char *verdict = text_of(row, 0);
        const char *last_line = strrchr(verdict, '\n');

        status = strcmp(verdict, "ok") == 0 ? SQLITE_OK : SQLITE_CORRUPT;
        error_set(err, ERROR_CORRUPT, "SQLite finds it damaged: %s", last_line ? last_line + 1 : verdict);
    }
    sqlite3_finalize(row);
    return status;
}

static int check_definition(sqlite3 *file, const char *name, const char *sql, struct error *err)
{
    sqlite3_stmt *row = NULL;
    int status = begin_query(file, "SELECT sql FROM sqlite_schema WHERE name = ?", name, &row, err);

    if (status == SQLITE_ROW && strcmp(text_of(row, 0), sql) == 0) {
        status = SQLITE_OK;
    } else if (status == SQLITE_ROW || status == SQLITE_DONE) {
        status = SQLITE_CORRUPT;
        error_set(err, ERROR_CORRUPT, "the definition of %s is missing or has changed", name);
    }
    sqlite3_finalize(row);
    return status;
}

/* Compares with a new file in memory. What somebody has added, such as a view, does no harm. */
static int check_definitions(sqlite3 *file, const struct storage_schema *schema, size_t version, struct error *err)
{
    sqlite3 *model = NULL;
    sqlite3_stmt *wanted = NULL;
    int status = sqlite3_open(":memory:", &model);

    for (size_t step = 0; status == SQLITE_OK && step < version; step++)
        status = sqlite3_exec(model, schema->steps[step], NULL, NULL, NULL);
    if (status == SQLITE_OK)
        status = sqlite3_prepare_v2(model, "SELECT name, sql FROM sqlite_schema", -1, &wanted, NULL);
    if (status != SQLITE_OK)
        error_set(err, ERROR_IO, "%s", sqlite3_errstr(status));

    while (status == SQLITE_OK && sqlite3_step(wanted) == SQLITE_ROW)
        status = check_definition(file, text_of(wanted, 0), text_of(wanted, 1), err);

    sqlite3_finalize(wanted);
    sqlite3_close(model);
    return status;
}

int soundness_check(sqlite3 *file, const struct storage_schema *schema, size_t version, struct error *err)
{
    int status = check_definitions(file, schema, version, err);

    return status == SQLITE_OK ? check_pages(file, err) : status;
}
