#include "server/ingest/connection.h"

#include "common/log.h"

#define GREETING_TIMEOUT_MS 10000
#define LINGER_MS 2000
/* A large frame has its room in the queue before it has arrived. While others wait, it has to keep coming. */
#define PROGRESS_BYTES (32 * KIB)
#define PROGRESS_MS 1000
/* Keeps one sender from filling the queue with tiny frames, or its answers from piling up unread. */
#define JOBS_MAX 256
#define UNSENT_MAX_BYTES (16 * KIB)

struct frame_job {
    struct writer_job job;
    struct connection *connection;
    size_t reserved_bytes;
    size_t table_bytes;
    struct session_reply reply;
    struct wire_frame frame;
    uint8_t payload[];
};

struct pending_write {
    uv_write_t request;
    uint8_t bytes[];
};

static uv_stream_t *stream_of(struct connection *connection)
{
    return (uv_stream_t *)&connection->socket;
}

static void enter_phase(struct connection *connection, enum connection_phase phase)
{
    connection->phase = phase;
    connection->heard_ms = (int64_t)uv_now(connection->socket.loop);
}

static void free_if_unused(struct connection *connection)
{
    if (!connection->is_released || connection->jobs > 0)
        return;
    if (connection->collector)
        connection->collector->connections--;
    connection->ingest->status.connections--;
    LIST_REMOVE(connection, in_all);
    session_free(connection->session);
    free(connection->goodbye);
    free(connection);
}

static void on_released(uv_handle_t *handle)
{
    struct connection *connection = handle->data;

    buffer_fini(&connection->input);
    connection->is_released = true;
    free_if_unused(connection);
}

static void leave_queue(struct connection *connection)
{
    ingest_stop_waiting(connection->ingest, connection);
    connection->ingest->status.queued_bytes -= connection->reserved_bytes;
    connection->reserved_bytes = 0;
}

static void close_now(struct connection *connection)
{
    if (connection->phase == PHASE_CLOSED)
        return;
    leave_queue(connection);
    enter_phase(connection, PHASE_CLOSED);
    uv_close((uv_handle_t *)&connection->socket, on_released);
}

static void on_written(uv_write_t *request, int status)
{
    struct connection *connection = request->handle->data;

    free(request);
    if (status < 0)
        close_now(connection);
    else
        connection_pump(connection);
}

/* Empties `frames`. */
static void send_frames(struct connection *connection, struct buffer *frames)
{
    uv_buf_t all = uv_buf_init((char *)frames->data, (unsigned)frames->len);
    int sent = connection->phase < PHASE_LINGERING ? uv_try_write(stream_of(connection), &all, 1) : (int)frames->len;

    if (sent == UV_EAGAIN)
        sent = 0;

    if (sent >= 0 && (size_t)sent < frames->len) {
        size_t left = frames->len - (size_t)sent;
        struct pending_write *write = memory_new(1, sizeof *write + left);
        uv_buf_t rest = uv_buf_init(memcpy(write->bytes, frames->data + sent, left), (unsigned)left);

        sent = uv_write(&write->request, stream_of(connection), &rest, 1, on_written);
        if (sent < 0)
            free(write);
    }
    if (sent < 0)
        close_now(connection);
    buffer_fini(frames);
}

static void on_shut_down(uv_shutdown_t *request, int status)
{
    (void)status;
    free(request);
}

void connection_turn_away(struct connection *connection, const char *reason)
{
    struct buffer frame = {0};

    wire_put_goodbye(&frame, reason);
    send_frames(connection, &frame);
    close_now(connection);
}

static void say_goodbye_if_drained(struct connection *connection)
{
    struct buffer frame = {0};

    if (connection->phase != PHASE_DRAINING || connection->jobs > 0)
        return;
    if (connection->ingest->is_closing || connection->peer_is_done) {
        connection_turn_away(connection, connection->goodbye);
        return;
    }

    wire_put_goodbye(&frame, connection->goodbye);
    send_frames(connection, &frame);
    if (connection->phase == PHASE_CLOSED)
        return;

    uv_shutdown_t *request = memory_new(1, sizeof *request);
    if (uv_shutdown(request, stream_of(connection), on_shut_down) != 0)
        free(request);
    enter_phase(connection, PHASE_LINGERING);
    connection_pump(connection);
}

void connection_end(struct connection *connection, const char *reason)
{
    if (connection->phase == PHASE_LINGERING)
        close_now(connection);
    if (connection->phase >= PHASE_DRAINING)
        return;

    leave_queue(connection);
    connection->goodbye = memory_copy_text(reason);
    enter_phase(connection, PHASE_DRAINING);
    say_goodbye_if_drained(connection);
}

static void report_problem(struct connection *connection, const char *consequence, const char *problem)
{
    if (connection->collector)
        collector_note_problem(connection->collector, problem, clock_wall_us());
    if (connection->ingest->log_lines_left > 0) {
        connection->ingest->log_lines_left--;
        log_warning("collector at %s: %s: %s", connection->address, consequence, problem);
    }
}

static void end_with_fault(struct connection *connection, const char *fault)
{
    report_problem(connection, "closing its connection", fault);

    /* The writer's faults come late. One of those lies earlier in the stream than whatever the loop has found. */
    if (connection->phase == PHASE_DRAINING) {
        free(connection->goodbye);
        connection->goodbye = memory_copy_text(fault);
    } else if (connection->phase < PHASE_DRAINING) {
        connection_end(connection, fault);
    }
}

static enum job_progress run_frame(struct writer_job *job, struct store *store)
{
    struct frame_job *frame = (struct frame_job *)job;

    session_take(frame->connection->session, store, &frame->frame, frame->table_bytes, clock_wall_us(), &frame->reply);
    return JOB_DONE;
}

static void fail_frame(struct writer_job *job, const struct error *cause)
{
    struct frame_job *frame = (struct frame_job *)job;

    session_commit_failed(frame->connection->session, cause, &frame->reply);
}

static void answer_batch(struct connection *connection, const struct session_reply *reply)
{
    struct ingest_status *status = &connection->ingest->status;
    struct wire_answer answer = {
        .sequence = reply->sequence,
        .verdict = reply->verdict,
        .table_budget = reply->table_budget,
        .wait_ms = reply->wait_ms,
        .reason = span_of_text(reply->reason),
    };
    struct buffer frame = {0};

    if (reply->verdict == WIRE_STORED) {
        status->samples_stored += reply->samples;
        connection->collector->samples_stored += reply->samples;
    } else if (reply->verdict == WIRE_REFUSED) {
        status->samples_refused += reply->samples;
        connection->collector->samples_refused += reply->samples;
        report_problem(connection, "a batch is refused", reply->reason);
    } else {
        status->batches_retried++;
    }

    wire_put_answer(&frame, &answer);
    send_frames(connection, &frame);
}

static void finish_frame(struct writer_job *job)
{
    struct frame_job *frame = (struct frame_job *)job;
    struct connection *connection = frame->connection;

    connection->ingest->status.queued_bytes -= frame->reserved_bytes;
    if (frame->reply.outcome == SESSION_ANSWER)
        answer_batch(connection, &frame->reply);
    else if (frame->reply.outcome == SESSION_BROKEN)
        end_with_fault(connection, frame->reply.reason);
    free(frame->reply.reason);
    free(frame);

    connection->jobs--;
    say_goodbye_if_drained(connection);
    connection_pump(connection);
    free_if_unused(connection);
}

static void submit_frame(struct connection *connection, const struct wire_frame *frame)
{
    struct frame_job *job = memory_resize(NULL, 1, sizeof *job + frame->payload.len);

    *job = (struct frame_job){
        .job = {.run = run_frame, .fail = fail_frame, .done = finish_frame, .bytes = frame->size},
        .connection = connection,
        .reserved_bytes = connection->reserved_bytes,
        .table_bytes = ingest_table_share(connection->ingest),
        .frame = {.kind = frame->kind, .payload = span_of(job->payload, frame->payload.len)},
    };
    if (frame->payload.len > 0)
        memcpy(job->payload, frame->payload.data, frame->payload.len);

    connection->reserved_bytes = 0;
    connection->jobs++;
    writer_submit(connection->ingest->writer, &job->job);
}

static bool take_hello(struct connection *connection, struct span payload, struct error *err)
{
    struct wire_hello hello;
    struct buffer frame = {0};

    if (!wire_read_hello(payload, &hello, err))
        return false;
    if (hello.version < WIRE_VERSION)
        return error_set(err, ERROR_VERSION, "protocol version %u is unknown; this server speaks version %d",
                         hello.version, WIRE_VERSION);

    connection->session = session_new();

    struct wire_welcome welcome = {
        .version = WIRE_VERSION,
        .clock_us = clock_wall_us(),
        .table_budget = session_table_budget(connection->session, ingest_table_share(connection->ingest)),
    };
    connection->collector =
        collectors_greet(&connection->ingest->collectors, &hello, connection->address, welcome.clock_us);
    enter_phase(connection, PHASE_STREAMING);

    wire_put_welcome(&frame, &welcome);
    send_frames(connection, &frame);
    return true;
}

static bool take_status(struct connection *connection, struct span payload, struct error *err)
{
    struct wire_status status;
    struct buffer frame = {0};

    if (!wire_read_status(payload, &status, err))
        return false;
    collector_take_status(connection->collector, &status, clock_wall_us());
    wire_put_clock(&frame, clock_wall_us());
    send_frames(connection, &frame);
    return true;
}

static bool take_frame(struct connection *connection, const struct wire_frame *frame, struct error *err)
{
    if (connection->phase == PHASE_HELLO)
        return take_hello(connection, frame->payload, err);

    connection->heard_ms = (int64_t)uv_now(connection->socket.loop);
    connection->collector->last_seen_us = clock_wall_us();
    connection->collector->bytes_received += frame->size;

    switch (frame->kind) {
    case WIRE_HELLO:
        return error_set(err, ERROR_INVALID, "a second HELLO came");
    case WIRE_STATUS:
        return take_status(connection, frame->payload, err);
    case WIRE_GOODBYE:
        connection_end(connection, "the collector is done");
        return true;
    case WIRE_STREAM:
    case WIRE_BATCH:
    case WIRE_RESUME:
        submit_frame(connection, frame);
        return true;
    default:
        return true;
    }
}

static bool take_preface(struct connection *connection, size_t *taken, struct error *err)
{
    size_t len = MIN(connection->input.len, WIRE_PREFACE_BYTES);

    if (!span_equal(span_of(connection->input.data, len), span_of(WIRE_PREFACE, len)))
        return error_set(err, ERROR_INVALID,
                         "this port speaks Stackwell's collector protocol, and that was not its preface");
    if (len == WIRE_PREFACE_BYTES) {
        *taken = len;
        connection->phase = PHASE_HELLO;
    }
    return true;
}

static bool is_congested(struct connection *connection)
{
    return connection->jobs >= JOBS_MAX || uv_stream_get_write_queue_size(stream_of(connection)) > UNSENT_MAX_BYTES;
}

static void note_progress(struct connection *connection)
{
    connection->progress_ms = (int64_t)uv_now(connection->socket.loop);
    connection->progress_bytes = 0;
}

static bool reserve_for(struct connection *connection, const struct wire_frame *frame)
{
    size_t bytes = frame->size + sizeof(struct frame_job);

    if (connection->reserved_bytes || connection->phase == PHASE_HELLO)
        return true;
    if (!ingest_reserve(connection->ingest, connection, bytes))
        return false;
    connection->reserved_bytes = bytes;
    note_progress(connection);
    return true;
}

static bool take_frames(struct connection *connection, size_t *taken, struct error *err)
{
    if (connection->phase == PHASE_PREFACE && !take_preface(connection, taken, err))
        return false;

    while (*taken < connection->input.len &&
           (connection->phase == PHASE_HELLO || connection->phase == PHASE_STREAMING)) {
        struct span rest = span_of(connection->input.data + *taken, connection->input.len - *taken);
        struct wire_frame frame;

        if (!connection->is_waiting && is_congested(connection))
            return true;

        /* The header alone first: a frame that has to wait is looked at often, and its checksum is needed once. */
        if (wire_scan_frame(span_of(rest.data, MIN(rest.len, WIRE_HEADER_BYTES)), &frame, err) == WIRE_SCAN_FAILED)
            return false;
        if (frame.size > 0 && connection->phase == PHASE_HELLO && frame.kind != WIRE_HELLO)
            return error_set(err, ERROR_INVALID, "the first frame has to be HELLO");

        bool is_whole = frame.size > 0 && rest.len >= frame.size;
        bool needs_room = is_whole || frame.size > READ_BYTES;
        if (!needs_room || !reserve_for(connection, &frame) || !is_whole)
            return true;

        if (wire_scan_frame(rest, &frame, err) != WIRE_SCAN_FRAME || !take_frame(connection, &frame, err))
            return false;
        leave_queue(connection);
        *taken += frame.size;
    }
    return true;
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
    struct connection *connection = handle->data;
    size_t reserved_left = connection->reserved_bytes - MIN(connection->reserved_bytes, connection->input.len);

    (void)suggested;
    *room = uv_buf_init((char *)connection->ingest->scratch,
                        (unsigned)MIN(reserved_left + READ_BYTES, sizeof connection->ingest->scratch));
}

static void on_read(uv_stream_t *stream, ssize_t len, const uv_buf_t *bytes)
{
    struct connection *connection = stream->data;

    if (len > 0 && connection->phase < PHASE_DRAINING) {
        buffer_put(&connection->input, span_of(bytes->base, (size_t)len));
        connection->progress_bytes += (size_t)len;
        if (connection->progress_bytes >= PROGRESS_BYTES)
            note_progress(connection);
        connection_pump(connection);
    } else if (len == UV_EOF && connection->phase <= PHASE_DRAINING) {
        connection->peer_is_done = true;
        if (connection->input.len > 0 && connection->phase < PHASE_DRAINING)
            end_with_fault(connection, "the connection was cut in the middle of a frame");
        else
            connection_end(connection, "the collector is done");
    } else if (len < 0) {
        close_now(connection);
    }
}

void connection_pump(struct connection *connection)
{
    struct error err;
    size_t taken = 0;

    if (connection->phase < PHASE_DRAINING && !take_frames(connection, &taken, &err))
        end_with_fault(connection, err.message);
    if (connection->phase == PHASE_CLOSED)
        return;

    buffer_consume(&connection->input, connection->phase < PHASE_DRAINING ? taken : connection->input.len);
    if (connection->input.capacity > 2 * connection->input.len && connection->reserved_bytes == 0) {
        struct buffer grown = connection->input;

        connection->input = (struct buffer){0};
        buffer_put(&connection->input, buffer_span(&grown));
        buffer_fini(&grown);
    }

    bool should_read = !connection->peer_is_done &&
                       (connection->phase >= PHASE_DRAINING || (!connection->is_waiting && !is_congested(connection)));
    if (should_read && !connection->is_reading)
        uv_read_start(stream_of(connection), on_allocate, on_read);
    else if (!should_read && connection->is_reading)
        uv_read_stop(stream_of(connection));
    connection->is_reading = should_read;
}

struct connection *connection_accept(struct ingest *ingest)
{
    struct connection *connection = memory_new(1, sizeof *connection);
    uv_os_fd_t fd;

    uv_tcp_init(ingest->listener.loop, &connection->socket);
    connection->socket.data = connection;
    connection->ingest = ingest;
    enter_phase(connection, PHASE_PREFACE);
    LIST_INSERT_HEAD(&ingest->all, connection, in_all);
    ingest->status.connections++;

    if (uv_accept((uv_stream_t *)&ingest->listener, stream_of(connection)) != 0 ||
        uv_fileno((uv_handle_t *)&connection->socket, &fd) != 0) {
        close_now(connection);
        return NULL;
    }
    address_of_peer(fd, connection->address);
    uv_tcp_nodelay(&connection->socket, 1);
    connection_pump(connection);
    return connection;
}

static bool is_in_the_way(const struct connection *connection, int64_t now_ms)
{
    return connection->reserved_bytes > 0 && connection->ingest->status.waiting_connections > 0 &&
           now_ms - connection->progress_ms > PROGRESS_MS;
}

void connection_tick(struct connection *connection, int64_t now_ms)
{
    /* Time spent waiting for us is not the collector's silence. */
    if (connection->is_waiting || connection->jobs >= JOBS_MAX)
        connection->heard_ms = now_ms;

    int64_t silent_ms = now_ms - connection->heard_ms;

    if (connection->phase == PHASE_LINGERING && silent_ms > LINGER_MS)
        close_now(connection);
    else if (connection->phase < PHASE_STREAMING && silent_ms > GREETING_TIMEOUT_MS)
        end_with_fault(connection, "no HELLO came in time");
    else if (connection->phase == PHASE_STREAMING && silent_ms > WIRE_IDLE_SECONDS * 1000)
        end_with_fault(connection, "no whole frame came for a minute");
    else if (is_in_the_way(connection, now_ms))
        end_with_fault(connection, "a large frame has stalled while other collectors wait");
    else if (connection->phase == PHASE_STREAMING && connection->jobs == 0)
        session_enforce_budget(connection->session, 2 * ingest_table_share(connection->ingest));
}
