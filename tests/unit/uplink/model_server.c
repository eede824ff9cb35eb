#include "tests/unit/uplink/model_server.h"

#include "common/clock.h"
#include "common/hash.h"
#include "tests/unit/unit.h"

void model_server_fini(struct model_server *server)
{
    array_fini(&server->samples);
    array_fini(&server->batches);
    buffer_fini(&server->input);
    buffer_fini(&server->output);
    batch_decoder_free(server->decoder);
    dictionary_free(server->tables);
}

void model_server_accept(struct model_server *server)
{
    if (!server->decoder)
        server->decoder = batch_decoder_new();
    server->input.len = 0;
    server->output.len = 0;
    server->has_preface = false;
    server->has_stream = false;
    server->voided = false;
}

static const struct sample_run *only_run(const struct batch *batch)
{
    assert_int_equal(batch->part_count, 1);
    assert_int_equal(batch->parts[0].run_count, 1);
    return &batch->parts[0].runs[0];
}

static void check_tables(struct model_server *server, const struct batch *batch)
{
    if (batch->fresh) {
        dictionary_free(server->tables);
        server->tables = dictionary_new();
        server->used_budget = 0;
        server->fresh_batches++;
    } else {
        assert_false(server->needs_fresh);
        assert_int_equal(batch->start_us / US_PER_DAY, server->day);
        assert_in_range(server->used_budget, 0, server->table_budget);
    }
    server->needs_fresh = false;
    server->day = batch->start_us / US_PER_DAY;
    server->used_budget += batch_definition_count(batch);
    dictionary_load(server->tables, &batch->parts[0].definitions);

    const struct sample_run *run = only_run(batch);

    for (size_t i = 0; i < run->sample_count; i++) {
        uint32_t location = dictionary_nodes(server->tables)[run->samples[i].stack].location;
        struct span name = dictionary_strings(server->tables)[dictionary_locations(server->tables)[location].function];

        assert_int_equal(name.data[0], 'a' + run->samples[i].leaf_offset % MODEL_NAMES);
    }
}

static bool in_stream(const struct model_server *server, const struct model_batch *batch)
{
    return memcmp(&batch->stream, &server->stream, sizeof batch->stream) == 0;
}

/* Fails if the batch has come before with other contents. */
static struct model_batch *remember(struct model_server *server, const struct batch *batch)
{
    const struct sample_run *run = only_run(batch);
    uint64_t contents = 0;

    for (size_t i = 0; i < run->sample_count; i++)
        contents = hash_mix(hash_mix(contents, run->samples[i].leaf_offset), (uint64_t)run->samples[i].time_us);

    for (size_t i = server->batches.count; i > 0; i--) {
        struct model_batch *known = &server->batches.items[i - 1];

        if (known->sequence == batch->sequence && in_stream(server, known)) {
            assert_int_equal(contents, known->contents);
            return known;
        }
    }

    struct model_batch *added = array_push(&server->batches);

    *added = (struct model_batch){server->stream, batch->sequence, server->day, contents, false, 0};
    return added;
}

/* A real server knows only the highest number that it stored from a stream on a day. */
static bool is_below_mark(const struct model_server *server, uint64_t sequence)
{
    for (size_t i = 0; i < server->batches.count; i++) {
        const struct model_batch *known = &server->batches.items[i];

        if (known->sequence >= sequence && known->stored && known->day == server->day && in_stream(server, known))
            return true;
    }
    return false;
}

static enum wire_verdict judge(struct model_server *server, const struct batch *batch)
{
    struct model_batch *known = remember(server, batch);
    const struct sample_run *run = only_run(batch);

    known->arrivals++;
    if (server->retries > 0) {
        server->retries--;
        return WIRE_RETRY;
    }
    if (is_below_mark(server, batch->sequence))
        return WIRE_STORED;

    known->stored = batch->start_us >= server->too_old_us;
    for (size_t i = 0; i < run->sample_count; i++) {
        array_extend(&server->samples, run->samples[i].leaf_offset + 1);
        struct model_sample *sample = &server->samples.items[run->samples[i].leaf_offset];

        sample->stored += known->stored;
        sample->refused += !known->stored;
        sample->time_us = run->samples[i].time_us;
    }
    return known->stored ? WIRE_STORED : WIRE_REFUSED;
}

static void on_batch(struct model_server *server, struct span payload)
{
    struct wire_answer answer = {batch_peek_sequence(payload), WIRE_RETRY, server->table_budget, 0, {0}};
    struct arena arena = arena_with_limit(BATCH_ARENA_BYTES);
    struct batch batch;
    struct error err;

    assert_true(server->has_stream);
    assert_true(answer.sequence > server->last_sequence);
    server->last_sequence = answer.sequence;

    if (!server->voided) {
        assert_ok(batch_decode(server->decoder, payload, &arena, &batch, &err), &err);
        check_tables(server, &batch);
        answer.verdict = judge(server, &batch);
        answer.wait_ms = answer.verdict == WIRE_RETRY ? server->wait_ms : 0;
        answer.reason = span_of_text(answer.verdict == WIRE_RETRY ? "the disk is full" : "it is too old");
        server->voided = answer.verdict != WIRE_STORED;
    }
    if (!server->withholds_answers)
        wire_put_answer(&server->output, &answer);
    arena_fini(&arena);
}

static void on_hello(struct model_server *server, int64_t clock_us)
{
    /* A frame from the future, which the collector has to skip. */
    size_t begin = wire_begin_frame(&server->output, (enum wire_kind)200);

    buffer_put_text(&server->output, "news");
    wire_end_frame(&server->output, begin);

    if (server->rejection)
        wire_put_goodbye(&server->output, server->rejection);
    else
        wire_put_welcome(&server->output, &(struct wire_welcome){WIRE_VERSION, clock_us, server->table_budget, 0});
}

static void on_frame(struct model_server *server, const struct wire_frame *frame, int64_t clock_us)
{
    struct error err;

    switch (frame->kind) {
    case WIRE_HELLO:
        on_hello(server, clock_us);
        break;
    case WIRE_STREAM:
        assert_ok(wire_read_stream(frame->payload, &server->stream, &err), &err);
        server->has_stream = true;
        server->needs_fresh = true;
        server->last_sequence = 0;
        break;
    case WIRE_BATCH:
        on_batch(server, frame->payload);
        break;
    case WIRE_RESUME:
        assert_true(server->voided);
        server->voided = false;
        server->needs_fresh = true;
        server->resumes++;
        break;
    default:
        assert_int_equal(frame->kind, WIRE_STATUS);
        assert_ok(wire_read_status(frame->payload, &server->status, &err), &err);
        server->statuses++;
        wire_put_clock(&server->output, clock_us);
    }
}

void model_server_receive(struct model_server *server, struct span bytes, int64_t clock_us)
{
    struct wire_frame frame;
    struct error err;
    enum wire_scan scan;

    if (server->mute)
        return;
    buffer_put(&server->input, bytes);

    if (!server->has_preface) {
        if (server->input.len < WIRE_PREFACE_BYTES)
            return;
        assert_memory_equal(server->input.data, WIRE_PREFACE, WIRE_PREFACE_BYTES);
        buffer_consume(&server->input, WIRE_PREFACE_BYTES);
        server->has_preface = true;
    }

    while ((scan = wire_scan_frame(buffer_span(&server->input), &frame, &err)) == WIRE_SCAN_FRAME) {
        on_frame(server, &frame, clock_us);
        buffer_consume(&server->input, frame.size);
    }
    assert_ok(scan == WIRE_SCAN_MORE, &err);
}
