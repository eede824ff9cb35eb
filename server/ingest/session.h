/* What a connection's batches mean: its tables, its stream, and the rule that none overtakes one that failed. */
#pragma once

#include "schema/wire.h"
#include "server/store/store.h"

struct session;

struct session *session_new(void);
void session_free(struct session *session);

enum session_outcome {
    SESSION_QUIET,  /* There is nothing to say. */
    SESSION_ANSWER, /* To be sent once the store has committed. */
    SESSION_BROKEN, /* The connection has to be closed, for `reason`. */
};

struct session_reply {
    enum session_outcome outcome;
    uint64_t sequence;
    enum wire_verdict verdict;
    uint32_t table_budget;
    uint32_t wait_ms;
    uint64_t samples; /* Stored or refused. */
    char *reason;     /* Or NULL. The caller frees it. */
};

/* Takes a STREAM, BATCH or RESUME frame. The tables are let go if they outgrow `table_bytes` by much. */
void session_take(struct session *session, struct store *store, const struct wire_frame *frame, size_t table_bytes,
                  int64_t now_us, struct session_reply *reply);
/* Revises a reply whose commit failed. Call it before the session takes another frame. */
void session_commit_failed(struct session *session, const struct error *cause, struct session_reply *reply);
/* Lets the tables go if they take much more than `table_bytes`. The sender is then asked for a fresh batch. */
void session_enforce_budget(struct session *session, size_t table_bytes);
/* How many definitions fit in `table_bytes`, going by the room that this sender's have taken so far. */
uint32_t session_table_budget(const struct session *session, size_t table_bytes);
