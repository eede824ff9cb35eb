/*
 * A thread that is not yet followed may start another, which then inherits nothing. So we look again until there is
 * nobody new. A newcomer may just as well have inherited events, for all CPUs or for some, and nothing tells which;
 * it gets its own regardless, and task_believes() discards what is then sampled twice.
 */
#include "collector/perf/attach.h"

#include "common/hash.h"
#include "common/log.h"

/* A target that starts threads all the time always has new ones, but after a few rounds they have all inherited. */
#define MAX_ROUNDS 4

struct attachment {
    struct sampler *sampler;
    struct tasks *tasks;
    struct hash_index tried; /* The ids are the tids themselves. */
};

static bool is_first_try(struct attachment *attachment, uint32_t tid)
{
    struct hash_probe probe = hash_index_probe(&attachment->tried, hash_mix(tid, 0));
    uint32_t id;

    while (hash_index_next(&attachment->tried, &probe, &id)) {
        if (id == tid)
            return false;
    }
    hash_index_add(&attachment->tried, hash_mix(tid, 0), tid);
    return true;
}

/* ERROR_NOT_FOUND if it found no new thread alive. */
static bool follow_new_threads(struct attachment *attachment, uint32_t pid, struct error *err)
{
    struct id_list tids = {0};
    bool has_followed = false, has_failed = false;

    procfs_append_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        if (!is_first_try(attachment, tids.items[i]) || has_failed)
            continue;

        /* Maps are read once the thread is followed, so that none falls in between. */
        if (sampler_follow(attachment->sampler, pid, tids.items[i], SAMPLER_START_NOW, err)) {
            tasks_get(attachment->tasks, pid, tids.items[i]);
            has_followed = true;
        } else {
            has_failed = err->code != ERROR_NOT_FOUND;
        }
    }
    array_fini(&tids);

    if (has_failed)
        return false;
    return has_followed || error_set(err, ERROR_NOT_FOUND, "process %u has ended", pid);
}

static bool follow_newcomers(struct attachment *attachment, struct id_list *pids, struct error *err)
{
    procfs_append_descendants(pids);

    for (size_t i = 0; i < pids->count; i++) {
        if (follow_new_threads(attachment, pids->items[i], err) || err->code == ERROR_NOT_FOUND)
            continue;
        if (err->code != ERROR_DENIED)
            return false;
        log_warning("%s", err->message);
    }
    return true;
}

bool attach_to_processes(struct sampler *sampler, struct tasks *tasks, const struct id_list *roots, struct error *err)
{
    struct attachment attachment = {.sampler = sampler, .tasks = tasks};
    struct id_list pids = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < roots->count; i++) {
        *array_push(&pids) = roots->items[i];
        ok = follow_new_threads(&attachment, roots->items[i], err);
    }

    uint32_t tried_before = 0;
    for (int round = 0; ok && round < MAX_ROUNDS && attachment.tried.count > tried_before; round++) {
        tried_before = attachment.tried.count;
        ok = follow_newcomers(&attachment, &pids, err);
    }

    array_fini(&pids);
    hash_index_fini(&attachment.tried);
    return ok;
}
