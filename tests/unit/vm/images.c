#include "vm/images.h"

#include <sys/file.h>
#include <sys/stat.h>

#include "fixture.h"
#include "vm/library.h"

#define OLD "i-000000000001"
#define NEWER "i-000000000002"
#define OTHER "i-000000000003"

TestSuite(images, .init = enter_scratch, .fini = leave_scratch);

static Error error;
static Manifest found;

static void publish(const char *name, const char *id)
{
    Manifest manifest = sample_manifest(MANIFEST_IMAGE);
    TEXT_COPY(manifest.image.name, name);
    TEXT_COPY(manifest.image.id, id);
    AUTO_FREE char *folder = images_build_folder("images", id);
    ASSERT_OK(folder_make("images", 0755, &error));
    AUTO_CLOSE int hold = images_begin("images", id, &error);
    ASSERT_OK(hold);
    seal_sample(folder, &manifest);
    ASSERT_OK(images_publish("images", name, id, &error));
}

static bool exists(const char *id)
{
    AUTO_FREE char *folder = images_build_folder("images", id);
    return access(folder, F_OK) == 0;
}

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
    ASSERT_FAILS(images_hold("images", "..", &error), ENOEXEC, "no longer");
}

Test(images, a_missing_folder_lists_as_empty)
{
    AUTO_FREE Image *images = NULL;
    size_t count = 1;
    ASSERT_OK(images_list("images", &images, &count, &error));
    cr_assert_eq(count, 0);
}

Test(images, the_list_is_sorted_and_skips_what_is_not_a_usable_image)
{
    publish("web", OLD);
    publish("broken", OTHER);
    publish("default", NEWER);
    write_text("images/.builds/" OTHER "/" MANIFEST_FILE, "{");
    ASSERT_OK(folder_make("images/staging", 0700, &error));
    AUTO_FREE Image *images = NULL;
    size_t count;
    ASSERT_OK(images_list("images", &images, &count, &error));
    cr_assert_eq(count, 2);
    cr_assert_str_eq(images[0].name, "default");
    cr_assert_str_eq(images[1].name, "web");
}

Test(images, a_superseded_build_stays_only_while_held)
{
    publish("default", OLD);
    int hold = images_hold("images", OLD, &error);
    publish("default", NEWER);
    images_retire_unused("images");
    cr_assert(exists(OLD));
    close(hold);
    images_retire_unused("images");
    images_purge("images");
    cr_assert(!exists(OLD) && exists(NEWER));
    cr_assert_eq(rmdir("images/.retired"), 0);
}

Test(images, deleting_changes_nothing_while_any_build_of_the_name_is_held)
{
    publish("default", OLD);
    publish("default", NEWER);
    publish("web", OTHER);
    int hold = images_hold("images", OLD, &error);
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
    ASSERT_FAILS(images_hold("images", OLD, &error), EBUSY, "has locked");
}

typedef struct Daemon {
    sd_event *event;
    Workers *chores;
    Library *library;
} Daemon;

static void daemon_stop(Daemon *daemon)
{
    workers_free(daemon->chores);
    library_free(daemon->library);
    sd_event_unref(daemon->event);
}

static Daemon daemon_start(void)
{
    Daemon daemon;
    cr_assert_eq(sd_event_new(&daemon.event), 0);
    ASSERT_OK(workers_new(daemon.event, "chores", 1, &daemon.chores, &error));
    daemon.library = library_new(daemon.event, daemon.chores, "images");
    return daemon;
}

static void collect(const Daemon *daemon, const char *data_dir)
{
    library_start_collecting(daemon->library, data_dir);
    workers_drain(daemon->chores);
}

Test(images, a_daemon_collects_only_in_a_folder_of_its_own)
{
    publish("default", OLD);
    publish("default", NEWER);
    ASSERT_OK(folder_make("image", 0700, &error));
    Daemon visitor = daemon_start();
    collect(&visitor, "image");
    cr_assert(exists(OLD));
    Daemon owner = daemon_start();
    collect(&owner, ".");
    cr_assert(!exists(OLD));
    daemon_stop(&visitor);
    daemon_stop(&owner);
}

Test(images, a_build_just_looked_up_survives_a_rebuild_but_not_a_delete)
{
    publish("default", OLD);
    Daemon daemon = daemon_start();
    Image image;
    ASSERT_OK(library_find(daemon.library, "default", &image, &error));
    publish("default", NEWER);
    collect(&daemon, ".");

    Build *build;
    ASSERT_OK(library_acquire(daemon.library, image.id, &build, &error));
    cr_assert_eq(library_delete(daemon.library, "default", &error), -EBUSY);
    build_release(build);
    ASSERT_OK(library_delete(daemon.library, "default", &error));
    daemon_stop(&daemon);
}
