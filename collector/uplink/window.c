#include "collector/uplink/window.h"

#include <inttypes.h>

#include "collector/uplink/day_cut.h"
#include "collector/uplink/log_limit.h"
#include "common/log.h"
#include "common/memory.h"
#include "schema/batch_codec.h"
#include "schema/batch_encoder.h"

/* The tables' share of the collector's 20 MB. Starting them again costs no more than one batch that stands alone. */
#define TABLES_MAX_BYTES (2 * MIB)

enum piece_state {
    PIECE_UNSENT,
    PIECE_SENT,
    PIECE_TO_RETRY,
    PIECE_SETTLED, /* Stored or refused, or it has no samples. */
};

/* What goes out under one of a parcel's numbers. */
struct piece {
    enum piece_state state;
    uint64_t samples;
};

struct slot {
    struct parcel *parcel;
    struct piece pieces[PARCEL_SEQUENCES];
};

struct window {
    struct backlog *backlog;
    struct slot slots[WINDOW_MAX_PARCELS]; /* Oldest first. */
    size_t count;
    size_t sent_count; /* Slots that have gone out since the last rewind. */
    size_t bytes;
    size_t awaited_answers;

    struct batch_decoder *decoder;
    struct batch_encoder *encoder;
    bool stream_named;
    struct stream_id stream;

    uint64_t refused_samples;
    struct log_limit refusal_log;
};

struct window *window_new(struct backlog *backlog)
{
    struct window *window = memory_new(1, sizeof *window);

    window->backlog = backlog;
    window->decoder = batch_decoder_new();
    window->encoder = batch_encoder_new();
    return window;
}

void window_free(struct window *window)
{
    if (!window)
        return;
    for (size_t i = 0; i < window->count; i++)
        free(window->slots[i].parcel);
    batch_decoder_free(window->decoder);
    batch_encoder_free(window->encoder);
    free(window);
}

void window_rewind(struct window *window)
{
    for (struct slot *slot = window->slots; slot != window->slots + window->count; slot++) {
        for (size_t k = 0; k < PARCEL_SEQUENCES; k++) {
            if (slot->pieces[k].state != PIECE_SETTLED)
                slot->pieces[k].state = PIECE_UNSENT;
        }
    }
    window->sent_count = 0;
    window->awaited_answers = 0;
    window->stream_named = false;
    batch_encoder_reset(window->encoder);
}

static void count_refused(struct window *window, uint64_t samples, const char *what, struct span reason,
                          int64_t steady_us)
{
    window->refused_samples += samples;
    if (log_limit_allows(&window->refusal_log, steady_us))
        log_warning("%s (%" PRIu64 " samples refused so far): %.*s", what, window->refused_samples,
                    SPAN_FORMAT(reason));
}

static void release_settled(struct window *window)
{
    const struct slot *oldest = &window->slots[0];

    while (window->sent_count > 0 && oldest->pieces[0].state == PIECE_SETTLED &&
           oldest->pieces[1].state == PIECE_SETTLED) {
        window->bytes -= oldest->parcel->len;
        backlog_settle(window->backlog, oldest->parcel);
        window->count--;
        window->sent_count--;
        memmove(window->slots, window->slots + 1, window->count * sizeof *window->slots);
    }
}

static void name_stream(struct window *window, const struct stream_id *stream, struct buffer *out)
{
    if (window->stream_named && memcmp(window->stream.bytes, stream->bytes, STREAM_ID_BYTES) == 0)
        return;
    wire_put_stream(out, stream);
    batch_encoder_reset(window->encoder);
    window->stream = *stream;
    window->stream_named = true;
}

/* The server closes a connection over a malformed batch, so one that got out would block all behind it for ever. */
static bool put_batch(struct window *window, const struct batch *batch, size_t table_budget, struct buffer *out,
                      struct error *err)
{
    size_t begin = out->len;

    if (batch->start_us < 0)
        return error_set(err, ERROR_INVALID, "its corrected time is before 1970");

    /* The connection's numbers can be longer than the batch's own, so one that is too large may yet fit alone. */
    for (int attempt = 0; attempt < 2; attempt++) {
        batch_encoder_put(window->encoder, batch, table_budget, TABLES_MAX_BYTES, out);
        if (out->len - begin <= WIRE_MAX_PAYLOAD_BYTES)
            return true;
        out->len = begin;
        batch_encoder_reset(window->encoder);
    }
    return error_set(err, ERROR_LIMIT, "it is larger than a frame");
}

static void send_pieces(struct window *window, struct slot *slot, const struct batch *whole, size_t table_budget,
                        int64_t steady_us, struct buffer *out)
{
    const struct parcel *parcel = slot->parcel;
    int64_t first_day = day_of(whole->start_us + parcel->correction_us);
    struct day_cut cut;
    struct batch batch;
    struct error err;

    day_cut_init(&cut, whole, parcel->correction_us);

    while (day_cut_next(&cut, &batch)) {
        size_t index = day_of(batch.start_us) > first_day;
        struct piece *piece = &slot->pieces[index];

        if (piece->state == PIECE_SETTLED)
            continue;
        batch.sequence = parcel->sequence + index;
        piece->samples = batch_sample_count(&batch);
        name_stream(window, &parcel->stream, out);

        if (put_batch(window, &batch, table_budget, out, &err)) {
            piece->state = PIECE_SENT;
            window->awaited_answers++;
        } else {
            count_refused(window, piece->samples, "cannot send a batch", span_of_text(err.message), steady_us);
        }
    }
    day_cut_fini(&cut);
}

static void send_slot(struct window *window, struct slot *slot, size_t table_budget, int64_t steady_us,
                      struct buffer *out)
{
    const struct parcel *parcel = slot->parcel;
    struct arena arena = arena_with_limit(BATCH_ARENA_BYTES);
    struct batch whole;
    struct error err;

    if (batch_decode(window->decoder, span_of(parcel->bytes, parcel->len), &arena, &whole, &err))
        send_pieces(window, slot, &whole, table_budget, steady_us, out);
    else
        count_refused(window, parcel->samples, "cannot send a batch", span_of_text(err.message), steady_us);
    arena_fini(&arena);

    for (size_t k = 0; k < PARCEL_SEQUENCES; k++) {
        if (slot->pieces[k].state == PIECE_UNSENT)
            slot->pieces[k].state = PIECE_SETTLED;
    }
}

static bool take_parcel(struct window *window, const struct clock_sync *clock)
{
    if (window->count == WINDOW_MAX_PARCELS || window->bytes >= WINDOW_MAX_BYTES)
        return false;

    struct parcel *parcel = backlog_take(window->backlog, clock);

    if (!parcel)
        return false;
    window->slots[window->count++] = (struct slot){.parcel = parcel};
    window->bytes += parcel->len;
    return true;
}

void window_send(struct window *window, const struct clock_sync *clock, size_t table_budget, int64_t steady_us,
                 struct buffer *out)
{
    while (window->sent_count < window->count || take_parcel(window, clock)) {
        send_slot(window, &window->slots[window->sent_count++], table_budget, steady_us, out);
        release_settled(window);
    }
}

/* The oldest piece that awaits an answer, or NULL. */
static struct piece *find_awaited(struct window *window, uint64_t *sequence)
{
    for (struct slot *slot = window->slots; slot != window->slots + window->sent_count; slot++) {
        for (size_t k = 0; k < PARCEL_SEQUENCES; k++) {
            if (slot->pieces[k].state == PIECE_SENT) {
                *sequence = slot->parcel->sequence + k;
                return &slot->pieces[k];
            }
        }
    }
    return NULL;
}

bool window_on_answer(struct window *window, const struct wire_answer *answer, int64_t steady_us, struct error *err)
{
    uint64_t sequence = 0;
    struct piece *piece = find_awaited(window, &sequence);

    if (!piece || sequence != answer->sequence)
        return error_set(err, ERROR_INVALID, "the server answered batch %" PRIu64 " out of turn", answer->sequence);

    if (answer->verdict == WIRE_REFUSED)
        count_refused(window, piece->samples, "the server refused a batch", answer->reason, steady_us);

    piece->state = answer->verdict == WIRE_RETRY ? PIECE_TO_RETRY : PIECE_SETTLED;
    window->awaited_answers--;
    release_settled(window);
    return true;
}

bool window_awaits_answer(const struct window *window)
{
    return window->awaited_answers > 0;
}

size_t window_bytes(const struct window *window)
{
    return window->bytes;
}

uint64_t window_refused_samples(const struct window *window)
{
    return window->refused_samples;
}

uint64_t window_samples_in_memory(const struct window *window)
{
    uint64_t samples = 0;

    for (const struct slot *slot = window->slots; slot != window->slots + window->count; slot++) {
        for (size_t k = 0; k < PARCEL_SEQUENCES; k++) {
            if (!slot->parcel->spool_file && slot->pieces[k].state != PIECE_SETTLED)
                samples += slot->pieces[k].samples;
        }
    }
    return samples;
}
