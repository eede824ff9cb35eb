/*
 * The planner: covers a range of slots with the fewest rows of blobs.
 *
 *     asked for         |·······································|
 *     read           ...|||||-5m-|-5m-|----- hour -----|-5m-||||...
 *
 * A window's rollup is used only if the window lies within the range and is not stale; otherwise the level below is
 * asked. Whatever the plan, every sealed sample is therefore seen exactly once.
 */
#pragma once

#include "server/store/database.h"
#include "server/store/key.h"

struct blob_row {
    int64_t key;
    struct window window;
    uint32_t series; /* 0 for a row that sums all of the family. */
    struct period period;
    uint64_t count;
    sqlite3_stmt *statement;
};

/* Only for a scan `with_stacks`, and for a fetched row. */
struct span blob_row_stacks(const struct blob_row *row);
/* Calls `add` with each slot in which a gauge's row has a reading. */
void blob_row_each_slot(const struct blob_row *row, void (*add)(void *context, uint32_t slot), void *context);

struct scan {
    struct database *database;
    uint32_t family;
    uint32_t from_slot;
    uint32_t until_slot;
    enum level coarsest;
    bool by_series;
    bool with_stacks;

    /* No row straddles `step_origin` plus a multiple of `step_slots`, unless that is 0. */
    int64_t step_slots;
    int64_t step_origin;

    bool (*visit)(void *context, const struct blob_row *row);
    void *context;
};

/* False if a visit said so, or the database failed. */
bool scan_run(const struct scan *scan);
/* Reads again a row that a scan gave. */
bool scan_fetch(struct database *database, int64_t key, struct blob_row *row);
