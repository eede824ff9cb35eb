/* A server in memory that follows docs/protocol.md, and fails the test when a collector does not. */
#pragma once

#include "common/memory.h"
#include "schema/batch_codec.h"
#include "schema/dictionary.h"
#include "schema/wire.h"

/* A test's samples carry a serial number as their leaf offset, and are named after it. */
#define MODEL_NAMES 7

struct model_sample {
    int stored; /* How many times. */
    int refused;
    int64_t time_us;
};

struct model_batch {
    struct stream_id stream;
    uint64_t sequence;
    int64_t day;
    uint64_t contents; /* A hash. */
    bool stored;
    int arrivals;
};

struct model_server {
    /* What the test sets. */
    uint32_t table_budget;
    uint32_t wait_ms;
    int retries;        /* So many batches are answered "retry". */
    int64_t too_old_us; /* Batches that start before this are refused. */
    bool mute;          /* It reads, and says nothing. */
    bool withholds_answers;
    const char *rejection; /* If set, it answers HELLO with this GOODBYE. */

    /* What it has seen. */
    ARRAY(struct model_sample) samples; /* By serial number. */
    ARRAY(struct model_batch) batches;
    struct wire_status status;
    int statuses;
    int resumes;
    int fresh_batches;

    /* The connection. */
    struct buffer input;
    struct buffer output;
    struct batch_decoder *decoder;
    struct dictionary *tables;
    struct stream_id stream;
    uint64_t last_sequence;
    int64_t day;
    size_t used_budget;
    bool has_preface;
    bool has_stream;
    bool needs_fresh;
    bool voided;
};

void model_server_fini(struct model_server *server);
/* Forgets the connection before it. */
void model_server_accept(struct model_server *server);
void model_server_receive(struct model_server *server, struct span bytes, int64_t clock_us);
