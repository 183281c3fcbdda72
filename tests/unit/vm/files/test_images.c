#include "vm/files/images.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "fixture.h"

TestSuite(images, .init = enter_scratch, .fini = leave_scratch);

static Error error;
static Manifest found;

Test(images, a_name_follows_its_newest_build)
{
    publish("default", OLD);
    publish("default", NEWER);
    ASSERT_OK(images_find("images", "default", &found, &error));
    cr_assert_str_eq(found.image.id, NEWER);
}

Test(images, a_path_is_not_a_name)
{
    publish("default", OLD);
    ASSERT_FAILS(images_find("images", "../images/default", &found, &error), ENOENT, "no image");
    ASSERT_FAILS(images_delete("images", ".builds", &error), ENOENT, "no image");
    ASSERT_FAILS(images_lock("images", "..", &error), ENOEXEC, "no longer");
}

Test(images, a_workspaces_image_and_the_hosts_of_that_name_are_apart)
{
    publish("web", OLD);
    publish("web@acme", NEWER);
    publish("web-2", OTHER);
    ImageScan scan;
    images_scan("images", -1, &scan);
    const Image *own = image_scan_find(&scan, "web@acme");
    cr_assert(own && text_equal(own->id, NEWER) && text_equal(own->name, "web") && text_equal(own->workspace, "acme"));
    cr_assert_str_eq(image_scan_find(&scan, "web")->id, OLD);
    cr_assert(!image_scan_find(&scan, "web@") && !image_scan_find(&scan, "web@other"));
    image_scan_clear(&scan);
    ASSERT_OK(images_delete("images", "web", &error));
    cr_assert(!exists(OLD) && exists(NEWER));
}

Test(images, a_superseded_build_stays_only_while_held)
{
    publish("default", OLD);
    int hold = images_lock("images", OLD, &error);
    publish("default", NEWER);
    images_retire_unused("images", &(ImageScan){0}, false);
    cr_assert(exists(OLD));
    close(hold);
    images_retire_unused("images", &(ImageScan){0}, false);
    images_purge("images");
    cr_assert(!exists(OLD) && exists(NEWER));
    cr_assert_eq(rmdir("images/.retired"), 0);
}

Test(images, a_build_from_before_pins_goes_only_when_its_image_is_deleted)
{
    publish("default", OLD);
    cr_assert_eq(unlink("images/.builds/" OLD "/collectable"), 0);
    ASSERT_OK(folder_make("snapshot", 0700, &error));
    ASSERT_OK(images_pin("images", OLD, "snapshot", &error));
    folder_remove("snapshot");
    ASSERT_OK(folder_make("images/.builds/" OTHER, 0711, &error));
    publish("default", NEWER);
    images_retire_unused("images", &(ImageScan){0}, false);
    cr_assert(exists(OLD) && !exists(OTHER));
    ASSERT_OK(images_delete("images", "default", &error));
    cr_assert(!exists(OLD));
}

Test(images, deleting_changes_nothing_while_any_build_of_the_name_is_held)
{
    publish("default", OLD);
    publish("default", NEWER);
    publish("web", OTHER);
    int hold = images_lock("images", OLD, &error);
    ASSERT_FAILS(images_delete("images", "default", &error), EBUSY, OLD);
    ASSERT_OK(images_find("images", "default", &found, &error));
    close(hold);
    ASSERT_OK(images_delete("images", "default", &error));
    cr_assert(!exists(OLD) && !exists(NEWER) && exists(OTHER));
    cr_assert_eq(images_find("images", "default", &found, &error), -ENOENT);
}

Test(images, other_users_cannot_lock_a_build_and_a_locked_one_is_refused_at_once)
{
    publish("default", OLD);
    AUTO_CLOSE int lock = file_open("images/.builds", OLD, &error);
    struct stat status;
    cr_assert_eq(fstat(lock, &status), 0);
    cr_assert_eq(status.st_mode & 0777, 0711);
    cr_assert_eq(flock(lock, LOCK_EX), 0);
    ASSERT_FAILS(images_lock("images", OLD, &error), EBUSY, "has locked");
}

static void make_pinned_snapshot(const char *folder)
{
    Manifest manifest = sample_manifest(MANIFEST_SNAPSHOT);
    TEXT_COPY(manifest.image.id, OLD);
    ASSERT_OK(folder_make(folder, 0700, &error));
    seal_sample(folder, &manifest);
    ASSERT_OK(images_pin("images", OLD, folder, &error));
}

Test(images, a_pinned_build_stays_until_its_snapshot_is_gone_wherever_that_was_moved)
{
    publish("default", OLD);
    make_pinned_snapshot("snapshot");
    cr_assert_eq(rename("snapshot", "moved"), 0);
    publish("default", NEWER);
    images_retire_unused("images", &(ImageScan){0}, false);
    ASSERT_FAILS(images_delete("images", "default", &error), EBUSY, "-samefile images/.builds/" OLD);
    cr_assert(exists(OLD) && exists(NEWER));
    folder_remove("moved");
    /* As a copy of the images made of hard links would. */
    cr_assert_eq(link("images/.builds/" OLD "/pins/pin", "pin"), 0);
    cr_assert_eq(link("images/.builds/" OLD "/pins/baseline", "baseline"), 0);
    images_retire_unused("images", &(ImageScan){0}, false);
    cr_assert(!exists(OLD));
}

Test(images, a_snapshot_on_another_filesystem_pins_its_build_until_it_is_unpinned)
{
    char data_dir[] = "/dev/shm/deskd-test.XXXXXX";
    cr_assert(mkdtemp(data_dir));
    AUTO_FREE char *folder = text_new("%s/c-000000000001", data_dir);
    AUTO_FREE char *moved_dir = text_new("%s-moved", data_dir);
    AUTO_FREE char *moved = text_new("%s/c-000000000001", moved_dir);
    publish("default", OLD);
    make_pinned_snapshot(folder);
    cr_assert_eq(rename(data_dir, moved_dir), 0);
    ASSERT_FAILS(images_delete("images", "default", &error), EBUSY, folder);
    ASSERT_OK(images_pin("images", OLD, moved, &error));
    ASSERT_FAILS(images_delete("images", "default", &error), EBUSY, moved);
    images_unpin("images", moved);
    folder_remove(moved_dir);
    ASSERT_OK(images_delete("images", "default", &error));
}
