/* A store in a temporary folder, on a clock that the test turns, beside a list of all that it has acknowledged. */
#pragma once

#include "server/store/folder.h"
#include "tests/unit/store/disk.h"
#include "tests/unit/store/model.h"
#include "tests/unit/unit.h"

#define MINUTE_US (60 * US_PER_SECOND)
#define HOUR_US (60 * MINUTE_US)
/* 2024-03-01T00:00:00Z. The clock starts at noon of that day. */
#define MIDNIGHT_US (19783 * US_PER_DAY)
#define NOON_US (MIDNIGHT_US + 12 * HOUR_US)

#define TODAY "segments/2024-03-01.db"
#define TODAY_DETAIL "segments/2024-03-01.detail.db"
#define YESTERDAY "segments/2024-02-29.db"
#define YESTERDAY_DETAIL "segments/2024-02-29.detail.db"

struct rig {
    char *root; /* Holds the data folder, and whatever else a test needs. */
    struct store_config config;
    struct store *store; /* NULL while it is stopped. */
    int64_t now_us;
    struct sender sender;
    struct facts facts;
    struct arena texts;
};

/* For cmocka. The store is not started yet, so that a test can change `config`. */
int rig_set_up(void **state);
int rig_tear_down(void **state);
#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

void rig_start(struct rig *rig);
void rig_stop(struct rig *rig);
/* Stops it, and leaves the files as `kill -9` would. */
void rig_kill(struct rig *rig);

/* Appends and commits the next batch. Unless that fails, the facts join the model. */
enum store_verdict rig_try(struct rig *rig, const struct fact *facts, size_t count, struct error *err);
void rig_store(struct rig *rig, const struct fact *facts, size_t count);
void rig_store_one(struct rig *rig, struct fact fact);
bool rig_commit(struct rig *rig, struct error *err);
/* Gives the number of series. */
uint64_t rig_delete(struct rig *rig, const char *selector_text, const char *type);

/* Turns the clock, and does the upkeep that is then due, but no chores. */
void rig_wait(struct rig *rig, int64_t time_us);
void rig_run_chores(struct rig *rig);
/* Lets a minute pass, in which all that has ended is sealed and rolled up. */
void rig_settle(struct rig *rig);

/* Yesterday sealed and rolled up; today partly so, and partly in the journal. Both have detail and a gauge. */
void rig_fill(struct rig *rig);

/* Whether the store answers as the model does. It has to answer. */
bool rig_agrees(struct rig *rig, struct question question);
void rig_expect(struct rig *rig, struct question question);
/* By service, by series and by sample. */
void rig_expect_all(struct rig *rig);
void rig_expect_text(struct rig *rig, struct question question, const char *wanted);
/* The caller releases them. */
struct store_notes rig_notes(struct rig *rig, struct question question);
struct store_status rig_status(struct rig *rig);
void rig_expect_sound(struct rig *rig);

struct path rig_path(const struct rig *rig, const char *name);
bool rig_has_file(const struct rig *rig, const char *name);
/* Runs statements on a file of the data folder, and gives the last integer that they select. */
int64_t rig_sql(const struct rig *rig, const char *name, const char *sql);
/* Lives as long as the rig. */
__attribute__((format(printf, 2, 3))) const char *rig_text(struct rig *rig, const char *format, ...);
/* All that the store has logged since the rig was set up. */
const char *rig_log(void);
