#include "server/ingest/writer.h"

#include <pthread.h>

/* A commit costs a sync and a few pages, whatever it holds. This is short enough not to be seen in a live view. */
#define COMMIT_EVERY_MS 100
/* Bounds a transaction's memory, and how far the disk budget can be overshot between two looks. */
#define GROUP_MAX_BYTES (1 * MIB)
#define IDLE_WAKE_MS 1000

struct job_list {
    struct writer_job *first;
    struct writer_job *last;
};

struct writer {
    struct store *store;
    writer_listener *listener;
    void *context;
    uv_async_t wake_loop;
    pthread_t thread;
    pthread_t chore_thread;

    pthread_mutex_t lock;
    pthread_cond_t wake_writer;
    pthread_cond_t wake_chores;
    struct job_list submitted;
    struct job_list finished;
    struct buffer changed_services;
    struct store_chore *chore_to_run;
    struct store_chore *chore_to_finish;
    bool stopping;
    bool chores_stopping;

    /* The writer's thread alone. */
    struct job_list group;
    size_t group_bytes;
    int64_t committed_ms;
};

static void list_push(struct job_list *list, struct writer_job *job)
{
    job->next = NULL;
    if (list->last)
        list->last->next = job;
    else
        list->first = job;
    list->last = job;
}

static struct writer_job *list_pop(struct job_list *list)
{
    struct writer_job *job = list->first;

    if (job)
        list->first = job->next;
    if (!list->first)
        list->last = NULL;
    return job;
}

static void *run_chores(void *argument)
{
    struct writer *writer = argument;

    pthread_mutex_lock(&writer->lock);
    while (writer->chore_to_run || !writer->chores_stopping) {
        struct store_chore *chore = writer->chore_to_run;

        if (!chore) {
            pthread_cond_wait(&writer->wake_chores, &writer->lock);
            continue;
        }
        pthread_mutex_unlock(&writer->lock);
        store_run_chore(chore);
        pthread_mutex_lock(&writer->lock);

        writer->chore_to_run = NULL;
        writer->chore_to_finish = chore;
        pthread_cond_signal(&writer->wake_writer);
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

static void finish_chore(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    struct store_chore *chore = writer->chore_to_finish;
    writer->chore_to_finish = NULL;
    pthread_mutex_unlock(&writer->lock);

    if (chore)
        store_finish_chore(writer->store, chore, clock_wall_us());
}

static void start_chore(struct writer *writer)
{
    struct store_chore *chore = store_take_chore(writer->store, clock_wall_us());

    if (!chore)
        return;
    pthread_mutex_lock(&writer->lock);
    writer->chore_to_run = chore;
    pthread_cond_signal(&writer->wake_chores);
    pthread_mutex_unlock(&writer->lock);
}

static void commit_group(struct writer *writer)
{
    struct buffer services = {0};
    struct error err;

    if (!writer->group.first)
        return;

    if (!store_commit(writer->store, clock_wall_us(), &services, &err)) {
        for (struct writer_job *job = writer->group.first; job; job = job->next) {
            if (job->fail)
                job->fail(job, &err);
        }
    }

    pthread_mutex_lock(&writer->lock);
    while (writer->group.first)
        list_push(&writer->finished, list_pop(&writer->group));
    buffer_put(&writer->changed_services, buffer_span(&services));
    pthread_mutex_unlock(&writer->lock);
    uv_async_send(&writer->wake_loop);

    writer->group_bytes = 0;
    writer->committed_ms = clock_monotonic_ms();
    buffer_fini(&services);
}

static void run_job(struct writer *writer, struct writer_job *job)
{
    if (job->exclusive)
        commit_group(writer);

    if (job->run(job, writer->store) == JOB_AGAIN) {
        writer_submit(writer, job);
        return;
    }
    list_push(&writer->group, job);
    writer->group_bytes += job->bytes;
}

/* NULL when it is time to commit and tidy up instead. Sets `stop` once nothing is left to do. */
static struct writer_job *await_job(struct writer *writer, int64_t idle_until_ms, bool *stop)
{
    int64_t until_ms = writer->group.first ? writer->committed_ms + COMMIT_EVERY_MS : idle_until_ms;
    struct timespec until = {.tv_sec = until_ms / 1000, .tv_nsec = until_ms % 1000 * 1000000};
    struct writer_job *job = NULL;

    pthread_mutex_lock(&writer->lock);
    while (clock_monotonic_ms() < until_ms && !writer->chore_to_finish && writer->group_bytes < GROUP_MAX_BYTES) {
        job = list_pop(&writer->submitted);
        if (job || writer->stopping)
            break;
        pthread_cond_clockwait(&writer->wake_writer, &writer->lock, CLOCK_MONOTONIC, &until);
    }
    *stop = writer->stopping && !job && !writer->submitted.first;
    pthread_mutex_unlock(&writer->lock);
    return job;
}

static void *run_writer(void *argument)
{
    struct writer *writer = argument;

    for (bool stop = false; !stop;) {
        int64_t idle_until_ms = clock_monotonic_ms() + IDLE_WAKE_MS;

        /* Upkeep may have used up the interval. Without this, a backlog would be committed one job at a time. */
        if (clock_monotonic_ms() - writer->committed_ms > COMMIT_EVERY_MS / 2)
            writer->committed_ms = clock_monotonic_ms() - COMMIT_EVERY_MS / 2;

        for (struct writer_job *job; (job = await_job(writer, idle_until_ms, &stop));)
            run_job(writer, job);

        commit_group(writer);
        finish_chore(writer);
        store_maintain(writer->store, clock_wall_us());
        if (!stop)
            start_chore(writer);
    }
    return NULL;
}

static void hand_back(uv_async_t *handle)
{
    struct writer *writer = handle->data;

    pthread_mutex_lock(&writer->lock);
    struct job_list finished = writer->finished;
    struct buffer services = writer->changed_services;
    writer->finished = (struct job_list){0};
    writer->changed_services = (struct buffer){0};
    pthread_mutex_unlock(&writer->lock);

    for (struct writer_job *job; (job = list_pop(&finished));)
        job->done(job);
    for (struct cursor names = cursor_of(buffer_span(&services)); names.left > 0;)
        writer->listener(writer->context, cursor_sized(&names));
    buffer_fini(&services);
}

struct writer *writer_open(uv_loop_t *loop, struct store *store, writer_listener *listener, void *context)
{
    struct writer *writer = memory_new(1, sizeof *writer);

    *writer = (struct writer){
        .store = store,
        .listener = listener,
        .context = context,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake_writer = PTHREAD_COND_INITIALIZER,
        .wake_chores = PTHREAD_COND_INITIALIZER,
    };
    writer->wake_loop.data = writer;

    /* These fail only for want of memory. */
    if (uv_async_init(loop, &writer->wake_loop, hand_back) != 0 ||
        pthread_create(&writer->thread, NULL, run_writer, writer) != 0 ||
        pthread_create(&writer->chore_thread, NULL, run_chores, writer) != 0)
        abort();
    pthread_setname_np(writer->thread, "writer");
    pthread_setname_np(writer->chore_thread, "rollups");
    return writer;
}

void writer_submit(struct writer *writer, struct writer_job *job)
{
    pthread_mutex_lock(&writer->lock);
    list_push(&writer->submitted, job);
    pthread_cond_signal(&writer->wake_writer);
    pthread_mutex_unlock(&writer->lock);
}

static void stop_thread(struct writer *writer, pthread_t thread, bool *stopping, pthread_cond_t *wake)
{
    pthread_mutex_lock(&writer->lock);
    *stopping = true;
    pthread_cond_signal(wake);
    pthread_mutex_unlock(&writer->lock);
    pthread_join(thread, NULL);
}

static void free_writer(uv_handle_t *handle)
{
    free(handle->data);
}

void writer_close(struct writer *writer)
{
    stop_thread(writer, writer->thread, &writer->stopping, &writer->wake_writer);
    stop_thread(writer, writer->chore_thread, &writer->chores_stopping, &writer->wake_chores);
    finish_chore(writer);
    hand_back(&writer->wake_loop);
    uv_close((uv_handle_t *)&writer->wake_loop, free_writer);
}
