/* An uploader, a model server and the network between them, on a clock that moves only when a test says so. */
#pragma once

#include "collector/uplink/uploader.h"
#include "common/clock.h"
#include "tests/unit/uplink/model_server.h"

/* 2024-01-01 00:00:00 UTC. The world begins twelve hours earlier. */
#define MIDNIGHT_US (INT64_C(1704067200) * US_PER_SECOND)
#define SECONDS(count) ((int64_t)(count)*US_PER_SECOND)

struct world {
    int64_t true_us;        /* The server's clock. */
    int64_t clock_error_us; /* How far the host's is ahead of it. */
    struct model_server server;
    bool server_down;
    bool connected;
    ARRAY(int64_t) attempts_us; /* When the uploader tried to connect. */

    size_t memory_bytes;
    size_t spool_bytes; /* 0 for no spool. */
    char *spool_path;
    struct spool *spool;
    struct backlog *backlog;
    struct uploader *uploader;
    unsigned runs;
    bool finished;

    ARRAY(int64_t) taken_us; /* The true time of each sample, by serial number. */
};

/* For cmocka. The collector is started, with a megabyte of memory and no spool, and the log is captured. */
int world_set_up(void **state);
int world_tear_down(void **state);
#define world_test(name) cmocka_unit_test_setup_teardown(name, world_set_up, world_tear_down)

/* Ends the collector as kill -9 would, and starts another with the world's present settings. */
void world_restart(struct world *world);
struct moment world_now(const struct world *world);

/* A batch of `count` samples a millisecond apart, the first of them at this true time. */
void world_submit_at(struct world *world, int64_t first_us, size_t count);
void world_submit(struct world *world);

/* Steps the uploader, then carries at most so many bytes each way. False if nothing happened. */
bool world_turn(struct world *world, size_t up_bytes, size_t down_bytes);
/* Lets time pass over a perfect network, waking the uploader only when it asks for that. */
void world_run(struct world *world, int64_t duration_us);
void world_cut(struct world *world);

/* Samples [first, end) are stored once each, at their true times give or take `tolerance_us`. */
void world_assert_stored(struct world *world, size_t first, size_t end, int64_t tolerance_us);
void world_assert_all_stored(struct world *world);
size_t world_stored_count(const struct world *world);
