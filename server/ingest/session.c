#include "server/ingest/session.h"

#include "schema/batch_codec.h"

#define RETRY_WAIT_MS 1000
/* At worst. The stacks of real programs take a quarter of that. */
#define BYTES_PER_DEFINITION 5
/* Enough for a few large programs. Starting again that rarely costs nothing, and a first connection cannot take all. */
#define TABLE_BUDGET_MAX 2000000

struct session {
    struct batch_decoder *decoder;
    struct store_source *source;
    size_t definition_count;

    struct stream_id stream;
    bool has_stream;
    bool suspended; /* A batch was not stored, and the sender has not yet said that it knows. */
    bool broken;
};

struct session *session_new(void)
{
    struct session *session = memory_new(1, sizeof *session);

    session->decoder = batch_decoder_new();
    session->source = store_source_new();
    return session;
}

void session_free(struct session *session)
{
    if (!session)
        return;
    batch_decoder_free(session->decoder);
    store_source_free(session->source);
    free(session);
}

static void drop_tables(struct session *session)
{
    store_source_free(session->source);
    session->source = store_source_new();
    session->definition_count = 0;
}

uint32_t session_table_budget(const struct session *session, size_t table_bytes)
{
    size_t by_experience = session->definition_count * table_bytes / (store_source_bytes(session->source) + 1);

    return (uint32_t)MIN(MAX(by_experience, table_bytes / BYTES_PER_DEFINITION), TABLE_BUDGET_MAX);
}

void session_enforce_budget(struct session *session, size_t table_bytes)
{
    size_t table_budget = session_table_budget(session, table_bytes);

    /* The margin is for a sender that keeps to a budget which has shrunk a little since it was last told. */
    if (session->definition_count > table_budget + table_budget / 4)
        drop_tables(session);
}

static void set_back(struct session *session, enum wire_verdict verdict, uint32_t wait_ms, const char *reason,
                     struct session_reply *reply)
{
    session->suspended = true;
    drop_tables(session);
    reply->verdict = verdict;
    reply->wait_ms = wait_ms;
    reply->reason = memory_copy_text(reason);
    if (verdict == WIRE_RETRY)
        reply->samples = 0;
}

void session_commit_failed(struct session *session, const struct error *cause, struct session_reply *reply)
{
    if (reply->outcome == SESSION_ANSWER && reply->verdict == WIRE_STORED)
        set_back(session, WIRE_RETRY, RETRY_WAIT_MS, cause->message, reply);
}

static void append(struct session *session, struct store *store, const struct batch *batch, int64_t now_us,
                   struct session_reply *reply)
{
    struct error err;

    session->definition_count = (batch->fresh ? 0 : session->definition_count) + batch_definition_count(batch);
    reply->verdict = WIRE_STORED;
    reply->samples = batch_sample_count(batch);

    switch (store_append(store, session->source, batch, now_us, &err)) {
    case STORE_ACCEPTED:
        break;
    case STORE_DUPLICATE:
        reply->samples = 0;
        break;
    case STORE_NEEDS_FRESH:
        set_back(session, WIRE_RETRY, 0, err.message, reply);
        break;
    case STORE_RETRY:
        set_back(session, WIRE_RETRY, RETRY_WAIT_MS, err.message, reply);
        break;
    case STORE_REFUSED:
        set_back(session, WIRE_REFUSED, 0, err.message, reply);
        break;
    }
}

static bool take_batch(struct session *session, struct store *store, struct span payload, int64_t now_us,
                       struct session_reply *reply, struct error *err)
{
    if (!session->has_stream)
        return error_set(err, ERROR_INVALID, "a BATCH came before any STREAM frame");

    reply->outcome = SESSION_ANSWER;
    reply->sequence = batch_peek_sequence(payload);
    reply->verdict = WIRE_RETRY;
    if (session->suspended)
        return true;

    struct arena arena = arena_with_limit(BATCH_ARENA_BYTES);
    struct batch batch;
    bool ok = batch_decode(session->decoder, payload, &arena, &batch, err);

    if (ok) {
        batch.stream = session->stream;
        append(session, store, &batch, now_us, reply);
    }
    arena_fini(&arena);
    return ok;
}

void session_take(struct session *session, struct store *store, const struct wire_frame *frame, size_t table_bytes,
                  int64_t now_us, struct session_reply *reply)
{
    struct error err;
    bool ok = true;

    *reply = (struct session_reply){.outcome = SESSION_QUIET};
    if (session->broken)
        return;

    if (frame->kind == WIRE_STREAM)
        ok = session->has_stream = wire_read_stream(frame->payload, &session->stream, &err);
    else if (frame->kind == WIRE_RESUME)
        session->suspended = false;
    else
        ok = take_batch(session, store, frame->payload, now_us, reply, &err);

    reply->table_budget = session_table_budget(session, table_bytes);
    session_enforce_budget(session, table_bytes);
    if (!ok) {
        session->broken = true;
        *reply = (struct session_reply){.outcome = SESSION_BROKEN, .reason = memory_copy_text(err.message)};
    }
}
