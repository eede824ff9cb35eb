/* Whether a SQLite file is sound, as far as that can be told without knowing what its rows mean. */
#pragma once

#include <sqlite3.h>

#include "common/error.h"
#include "schema/storage.h"

/*
 * Checks its pages and indexes, and that it has all that the first `version` steps define. Gives SQLITE_OK,
 * SQLITE_CORRUPT, or the status that kept it from telling.
 */
int soundness_check(sqlite3 *file, const struct storage_schema *schema, size_t version, struct error *err);
