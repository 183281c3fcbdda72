#include "vm/host/catalog.h"

#include <stdio.h>

#include "fixture.h"

static Error error;
static Image image;
static sd_event *event;
static Workers *files;
static Catalog *catalog;
static char dropped[ID_SIZE];

static void on_dropped(void *context, const char *id)
{
    TEXT_COPY(dropped, id);
}

/* The folder "images" does not exist yet. */
static void open_catalog(void)
{
    enter_scratch();
    static char images_dir[2 * NAME_SIZE];
    TEXT_FORMAT(images_dir, "%s/images", getcwd((char[NAME_SIZE]){0}, NAME_SIZE));
    cr_assert_eq(sd_event_new(&event), 0);
    ASSERT_OK(workers_new(event, "files", 1, &files, &error));
    ASSERT_OK(catalog_new(event, files, images_dir, on_dropped, NULL, &catalog, &error));
}

static void close_catalog(void)
{
    catalog_free(catalog);
    workers_free(files);
    sd_event_unref(event);
    leave_scratch();
}

TestSuite(catalog, .init = open_catalog, .fini = close_catalog, .timeout = 60);

enum {
    PENDING = 1
};

static void on_done(void *context, const Error *failure)
{
    *(int *)context = failure ? error_set(&error, failure->code, "%s", failure->message) : 0;
}

static int await(const int *result)
{
    while (*result == PENDING)
        cr_assert_geq(sd_event_run(event, UINT64_MAX), 0);
    return *result;
}

static void sync_now(void)
{
    int result = PENDING;
    catalog_sync(catalog, on_done, &result);
    cr_assert_eq(await(&result), 0);
}

static int remove_now(const char *name)
{
    int result = PENDING;
    catalog_remove(catalog, name, on_done, &result);
    cr_assert_eq(result, PENDING);
    return await(&result);
}

static void collect(const char *data_dir)
{
    catalog_start_collecting(catalog, data_dir);
    catalog_drain(catalog);
}

Test(catalog, a_sync_shows_a_folder_and_a_build_made_a_moment_ago)
{
    ASSERT_FAILS(catalog_find(catalog, "default", &image, &error), ENOENT, "there is no image \"default\"");
    publish("default", OLD);
    sync_now();
    ASSERT_OK(catalog_find(catalog, "default", &image, &error));
    cr_assert(image.status == IMAGE_READY && !image.workspace[0] && text_equal(image.id, OLD));

    publish("default", NEWER);
    sync_now();
    ASSERT_OK(catalog_find(catalog, "default", &image, &error));
    cr_assert_str_eq(image.id, NEWER);
    cr_assert_str_eq(dropped, OLD);
}

Test(catalog, the_records_follow_the_folder_without_a_sync)
{
    for (int round = 0; round < 2; round++) {
        publish("default", OLD);
        while (catalog_find(catalog, "default", &image, &error) < 0)
            cr_assert_geq(sd_event_run(event, UINT64_MAX), 0);
        folder_remove("images");
        while (catalog_find(catalog, "default", &image, &error) != -ENOENT)
            cr_assert_geq(sd_event_run(event, UINT64_MAX), 0);
    }
}

Test(catalog, a_sync_with_nothing_new_is_done_at_once)
{
    publish("default", OLD);
    sync_now();
    int result = PENDING;
    catalog_sync(catalog, on_done, &result);
    cr_assert_eq(result, 0);
}

Test(catalog, a_damaged_image_keeps_its_reason_and_is_not_listed_until_it_is_mended)
{
    publish("web", OLD);
    publish("broken", OTHER);
    publish("default", NEWER);
    ASSERT_OK(folder_make("images/staging", 0700, &error));
    sync_now();
    const char *path = "images/.builds/" OTHER "/" MANIFEST_FILE;
    AUTO_FREE char *whole = read_text(path);
    write_text(path, "{");
    sync_now();
    ASSERT_FAILS(catalog_find(catalog, "broken", &image, &error), ENOEXEC, "\"broken\" cannot be used: its manifest");
    cr_assert(image.status == IMAGE_DAMAGED && text_equal(image.id, OTHER));

    AUTO_FREE Image *images = NULL;
    size_t count;
    ASSERT_OK(catalog_list(catalog, &images, &count, &error));
    cr_assert(count == 2 && text_equal(images[0].name, "default") && text_equal(images[1].name, "web"));

    write_text(path, whole);
    sync_now();
    ASSERT_OK(catalog_find(catalog, "broken", &image, &error));
}

Test(catalog, a_missing_folder_lists_as_empty_and_an_unreadable_one_fails)
{
    AUTO_FREE Image *images = NULL;
    size_t count = 1;
    ASSERT_OK(catalog_list(catalog, &images, &count, &error));
    cr_assert_eq(count, 0);
    write_text("images", "a file");
    sync_now();
    ASSERT_FAILS(catalog_list(catalog, &images, &count, &error), ENOTDIR, "cannot list");
}

Test(catalog, a_daemon_collects_nothing_outside_its_own_folder)
{
    publish("default", OLD);
    publish("default", NEWER);
    ASSERT_OK(folder_make("image", 0700, &error));
    collect("image");
    cr_assert(exists(OLD));
}

Test(catalog, a_superseded_build_is_collected_only_once_no_record_names_it)
{
    publish("default", OLD);
    sync_now();
    publish("default", NEWER);
    collect(".");
    cr_assert(exists(OLD));
    collect(".");
    cr_assert(!exists(OLD) && exists(NEWER));
}

Test(catalog, a_build_just_looked_up_survives_a_rebuild_but_not_a_removal)
{
    publish("default", OLD);
    sync_now();
    ASSERT_OK(catalog_find(catalog, "default", &image, &error));
    publish("default", NEWER);
    sync_now();
    collect(".");

    Build *build;
    ASSERT_OK(catalog_acquire_now(catalog, OLD, &build, &error));
    ASSERT_FAILS(remove_now("default"), EBUSY, OLD);
    build_release(build);
    ASSERT_OK(remove_now("default"));
    cr_assert_eq(catalog_find(catalog, "default", &image, &error), -ENOENT);
    ASSERT_FAILS(remove_now("default"), ENOENT, "no image");
    ASSERT_FAILS(catalog_acquire_now(catalog, OLD, &build, &error), ENOEXEC, "no longer");
}

Test(catalog, a_build_just_looked_up_survives_a_rebuild_and_the_removal_of_another_image)
{
    publish("default", OLD);
    publish("web", OTHER);
    sync_now();
    collect(".");
    ASSERT_OK(catalog_find(catalog, "default", &image, &error));
    publish("default", NEWER);
    sync_now();
    ASSERT_OK(remove_now("web"));
    catalog_drain(catalog);
    cr_assert(exists(OLD) && !exists(OTHER));
}

Test(catalog, a_sync_waits_for_a_removal_that_was_asked_for_before_it)
{
    publish("default", OLD);
    sync_now();
    catalog_remove(catalog, "default", NULL, NULL);
    sync_now();
    cr_assert_eq(catalog_find(catalog, "default", &image, &error), -ENOENT);
}

Test(catalog, an_image_that_is_only_recorded_can_be_deleted_by_another_daemon)
{
    publish("default", OLD);
    sync_now();
    ASSERT_OK(images_delete("images", "default", &error));
    sync_now();
    cr_assert_str_eq(dropped, OLD);
}
