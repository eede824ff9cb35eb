#include "server/store/backup.h"

#include <errno.h>
#include <glob.h>
#include <unistd.h>

#include "tests/unit/store/rig.h"

static const char *beside(struct rig *rig, const char *name)
{
    return rig_text(rig, "%s/%s", rig->root, name);
}

static void back_up(struct rig *rig)
{
    struct error err;

    assert_ok(backup_create(rig->config.directory, beside(rig, "backup"), &err), &err);
}

static void move_to_restored(struct rig *rig)
{
    struct error err;

    rig_stop(rig);
    rig->config.directory = beside(rig, "restored/data");
    assert_ok(backup_restore(beside(rig, "backup"), rig->config.directory, &err), &err);
    rig_start(rig);
}

static size_t count_matches(const char *pattern)
{
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;

    globfree(&found);
    return count;
}

static void a_running_store_is_restored_as_it_was(void **state)
{
    struct rig *rig = *state;
    struct error err;

    rig_start(rig);
    rig_fill(rig);
    back_up(rig);
    move_to_restored(rig);
    assert_int_equal(count_matches(beside(rig, "backup/segments/*")), 4);
    rig_expect_all(rig);

    const struct fact *last = &rig->facts.items[rig->facts.count - 1];
    assert_int_equal(sender_append(&rig->sender, rig->store, rig->sender.sequence, last, 1, rig->now_us, &err),
                     STORE_DUPLICATE);
    assert_ok(rig_commit(rig, &err), &err);
    rig_settle(rig);
    rig_expect_all(rig);
    rig_expect_sound(rig);
}

/* What a backup sees when the server seals between its looks at the two files. */
static void detail_from_after_the_aggregates_is_left_out(void **state)
{
    struct rig *rig = *state;
    const char *skewed = beside(rig, "skewed");

    rig_start(rig);
    rig_fill(rig);
    tree_copy(rig->config.directory, skewed);

    size_t copied = rig->facts.count;
    rig_store_one(rig, fact_of("api", "main;same_slot", NOON_US));
    rig_store_one(rig, fact_of("api", "main;other_slot", NOON_US - HOUR_US));
    rig_stop(rig);
    rig->facts.count = copied;
    unlink(folder_path(skewed, TODAY_DETAIL "-wal").text);
    file_copy(rig_path(rig, TODAY_DETAIL).text, folder_path(skewed, TODAY_DETAIL).text);

    rig->config.directory = skewed;
    back_up(rig);
    move_to_restored(rig);
    for (int i = 0; i < 5; i++)
        rig_store_one(rig, fact_of("api", "main;reuses_journal_ids", NOON_US + MINUTE_US));
    rig_settle(rig);
    rig_expect_all(rig);
    rig_expect_sound(rig);
}

static void expire_yesterday(void *context)
{
    struct rig *rig = context;

    disk.before_open = NULL;
    rig_wait(rig, 13 * HOUR_US);
}

static void a_day_may_expire_at_any_moment_of_a_backup(void **state)
{
    struct rig *rig = *state;
    const char *data = rig->config.directory;

    rig->config.retention_us = US_PER_DAY;
    for (long opens = 1; opens <= 6; opens++) {
        rig->now_us = NOON_US;
        rig->config.directory = data;
        rig->facts.count = 0;
        rig_start(rig);
        rig_fill(rig);

        disk = (struct disk){.before_open = expire_yesterday, .open_number = opens, .context = rig};
        back_up(rig);
        assert_false(rig_has_file(rig, YESTERDAY));
        move_to_restored(rig);
        rig_expect(rig, (struct question){.from_us = MIDNIGHT_US, .grain = STORE_BY_SAMPLE});
        rig_stop(rig);

        tree_remove(data);
        tree_remove(beside(rig, "backup"));
        tree_remove(rig->config.directory);
    }
}

static void a_failed_copy_leaves_nothing(void **state)
{
    struct rig *rig = *state;
    const char *restored = beside(rig, "restored");
    struct error err;
    long at = 1;

    rig_start(rig);
    rig_fill(rig);
    for (;; at += 3) {
        disk = (struct disk){.failing = DISK_WRITE, .fail_at = at, .error_number = ENOSPC};
        if (backup_create(rig->config.directory, beside(rig, "backup"), &err))
            break;
        assert_contains(err.message, "full");
        assert_int_equal(count_matches(beside(rig, "backup*")), 0);
    }
    assert_true(at > 20 && disk.failures == 0);

    disk = (struct disk){.failing = DISK_WRITE, .fail_at = at / 2, .error_number = ENOSPC};
    assert_false(backup_restore(beside(rig, "backup"), restored, &err));
    assert_int_equal(count_matches(beside(rig, "restored/*/*")) + count_matches(beside(rig, "restored/*.db")), 0);
    assert_ok(backup_restore(beside(rig, "backup"), restored, &err), &err);
}

static void nothing_is_overwritten(void **state)
{
    struct rig *rig = *state;
    struct error err;

    rig_start(rig);
    rig_fill(rig);
    back_up(rig);
    assert_false(backup_create(rig->config.directory, beside(rig, "backup/"), &err));
    assert_contains(err.message, "needs a new folder");

    assert_false(backup_restore(beside(rig, "backup"), rig->config.directory, &err));
    assert_contains(err.message, "locked");
    rig_stop(rig);
    assert_false(backup_restore(beside(rig, "backup"), rig->config.directory, &err));
    assert_contains(err.message, "has data already");
}

static void a_damaged_backup_is_not_restored(void **state)
{
    struct rig *rig = *state;
    struct error err;

    rig_start(rig);
    rig_fill(rig);
    back_up(rig);
    rig_sql(rig, "../backup/" YESTERDAY, "DELETE FROM chunks");

    assert_false(backup_restore(beside(rig, "backup"), beside(rig, "restored"), &err));
    assert_contains(err.message, "the backup is not sound");
    assert_int_equal(count_matches(beside(rig, "restored")), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_running_store_is_restored_as_it_was),
        rig_test(detail_from_after_the_aggregates_is_left_out),
        rig_test(a_day_may_expire_at_any_moment_of_a_backup),
        rig_test(a_failed_copy_leaves_nothing),
        rig_test(nothing_is_overwritten),
        rig_test(a_damaged_backup_is_not_restored),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
