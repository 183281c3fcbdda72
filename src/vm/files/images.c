#include "images.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <deskd/log.h>
#include <deskd/memory.h>

/* No image can have these names. */
#define BUILDS ".builds"
#define RETIRED ".retired"

#define PINS "pins"
#define PIN "pin"
/* No snapshot links to this file, so it counts the links that a `cp -al` of the build has added to the pin. */
#define BASELINE "baseline"
/* In a build that has had pins from its beginning. An older one may be needed by snapshots that have none. */
#define COLLECTABLE "collectable"
/* In a build that came from an archive. It may never have had a name by which to delete it. */
#define IMPORTED "imported"

char *images_build_folder(const char *images_dir, const char *id)
{
    return text_new("%s/" BUILDS "/%s", images_dir, id);
}

/* Fills in the image's name and owner. */
static bool parse_name(const char *name, Image *image)
{
    const char *at_sign = strchrnul(name, '@');
    AUTO_FREE char *own = text_new("%.*s", (int)(at_sign - name), name);
    if (!text_is_name(own) || (*at_sign && !text_is_name(at_sign + 1)))
        return false;
    TEXT_COPY(image->name, own);
    TEXT_COPY(image->workspace, *at_sign ? at_sign + 1 : "");
    return true;
}

static bool resolve(const char *images_dir, const char *name, char id[ID_SIZE])
{
    AUTO_FREE char *link = text_new("%s/%s", images_dir, name);
    char target[PATH_MAX] = "";
    if (!parse_name(name, &(Image){0}) || readlink(link, target, sizeof(target) - 1) < 0 ||
        !id_is(ID_IMAGE, basename(target)))
        return false;
    text_format(id, ID_SIZE, "%s", basename(target));
    return true;
}

static IdList *list_builds(const char *images_dir, const char *subfolder)
{
    AUTO_FREE char *path = text_new("%s/%s", images_dir, subfolder);
    return folder_list_ids(path, ID_IMAGE);
}

int images_error_missing(const char *images_dir, const char *name, Error *error)
{
    return error_set(error, ENOENT, "there is no image \"%s\" in %s", name, images_dir);
}

static int error_gone(const char *images_dir, const char *id, Error *error)
{
    return error_set(error, ENOEXEC, "the image build %s is no longer in %s", id, images_dir);
}

int images_read_build(const char *images_dir, const char *id, Manifest *manifest, Error *error)
{
    AUTO_FREE char *folder = images_build_folder(images_dir, id);
    if (manifest_read(folder, MANIFEST_IMAGE, manifest, error) == 0)
        return 0;
    if (access(folder, F_OK) < 0)
        return error_gone(images_dir, id, error);
    return error_set(error, error->code, "the image build %s cannot be used: %s", id, error->message);
}

static int read_named(const char *folder, const char *name, Manifest *manifest, Error *error)
{
    if (manifest_read(folder, MANIFEST_IMAGE, manifest, error) < 0)
        return error_set(error, error->code, "image \"%s\" cannot be used: %s", name, error->message);
    if (!text_equal(manifest->image.id, basename(folder)))
        return error_set(error, ENOEXEC, "image \"%s\" cannot be used: %s holds another build", name, folder);
    parse_name(name, &manifest->image);
    return 0;
}

int images_find(const char *images_dir, const char *name, Manifest *manifest, Error *error)
{
    char id[ID_SIZE];
    if (!resolve(images_dir, name, id))
        return images_error_missing(images_dir, name, error);
    AUTO_FREE char *folder = images_build_folder(images_dir, id);
    return read_named(folder, name, manifest, error);
}

/* A watch reports once, so those that a later scan has no use for go by themselves. If the folder is missing, this
 * watches the nearest one above it and returns false. */
static bool watch(int inotify_fd, const char *folder)
{
    uint32_t mask = IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF;
    AUTO_FREE char *path = text_new("%s", folder);
    while (inotify_add_watch(inotify_fd, path, mask | IN_ONESHOT | IN_MASK_ADD) < 0) {
        char *slash = strrchr(path, '/');
        if (errno != ENOENT || !slash)
            return false;
        *slash = '\0';
        mask = IN_CREATE | IN_MOVED_TO;
    }
    return text_equal(path, folder);
}

static void scan_name(const char *images_dir, const char *name, int inotify_fd, ImageScan *scan)
{
    Image image = {.status = IMAGE_DAMAGED};
    if (!resolve(images_dir, name, image.id))
        return;
    parse_name(name, &image);
    AUTO_FREE char *folder = images_build_folder(images_dir, image.id);
    scan->watched &= watch(inotify_fd, folder);
    Manifest manifest;
    int result = read_named(folder, name, &manifest, &image.damage);
    /* Another failure, such as running out of descriptors, may pass without any change to the folder. */
    scan->watched &= result == 0 || result == -ENOEXEC;
    scan->images[scan->count++] = result == 0 ? manifest.image : image;
}

static int compare_images(const void *a, const void *b)
{
    const Image *left = a;
    const Image *right = b;
    int order = strcmp(left->name, right->name);
    return order ? order : strcmp(left->workspace, right->workspace);
}

void images_scan(const char *images_dir, int inotify_fd, ImageScan *scan)
{
    *scan = (ImageScan){.watched = watch(inotify_fd, images_dir)};
    AUTO_FREE struct dirent **entries = NULL;
    int total = scandir(images_dir, &entries, NULL, NULL);
    if (total < 0 && errno != ENOENT)
        error_from_errno(&scan->failure, "cannot list %s", images_dir);
    scan->watched &= total >= 0;
    scan->images = memory_zeroed(total > 0 ? (size_t)total : 1, sizeof(Image));
    for (int i = 0; i < total; i++) {
        scan_name(images_dir, entries[i]->d_name, inotify_fd, scan);
        free(entries[i]);
    }
    qsort(scan->images, scan->count, sizeof(Image), compare_images);
    scan->builds = list_builds(images_dir, BUILDS);
}

void image_scan_clear(ImageScan *scan)
{
    free(scan->images);
    free(scan->builds);
}

const Image *image_scan_find(const ImageScan *scan, const char *name)
{
    Image wanted;
    if (scan->count == 0 || !parse_name(name, &wanted))
        return NULL;
    return bsearch(&wanted, scan->images, scan->count, sizeof(Image), compare_images);
}

bool image_scan_names(const ImageScan *scan, const char *id)
{
    for (size_t i = 0; i < scan->count; i++)
        if (text_equal(scan->images[i].id, id))
            return true;
    return false;
}

/* Returns a locked descriptor or a negative errno. It never waits for another process. */
static int lock_build(const char *images_dir, const char *id, int operation)
{
    AUTO_FREE char *folder = images_build_folder(images_dir, id);
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* It may have been retired between the opening and the locking. */
    if (fd < 0 || flock(fd, operation | LOCK_NB) < 0 || access(folder, F_OK) < 0)
        return -errno;
    return take_fd(&fd);
}

int images_lock(const char *images_dir, const char *id, Error *error)
{
    int fd = id_is(ID_IMAGE, id) ? lock_build(images_dir, id, LOCK_SH) : -ENOENT;
    if (fd == -EWOULDBLOCK)
        return error_set(error, EBUSY, "another process has locked the image build %s in %s", id, images_dir);
    if (fd == -ENOENT)
        return error_gone(images_dir, id, error);
    return fd < 0 ? error_set(error, -fd, "cannot lock the image build %s: %s", id, strerror(-fd)) : fd;
}

/* The inode tells a snapshot from its copies, and stays the same when it is moved. */
static char *symbolic_pin(const char *images_dir, const char *id, const char *folder)
{
    struct stat status = {0};
    stat(folder, &status);
    return text_new("%s/" BUILDS "/%s/" PINS "/%s.%ju", images_dir, id, basename(folder), (uintmax_t)status.st_ino);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

int images_pin(const char *images_dir, const char *id, const char *folder, Error *error)
{
    AUTO_FREE char *pins = text_new("%s/" BUILDS "/%s/" PINS, images_dir, id);
    AUTO_FREE char *pin = text_new("%s/" PIN, pins);
    AUTO_FREE char *hard = text_new("%s/" PIN, folder);
    AUTO_FREE char *symbolic = symbolic_pin(images_dir, id, folder);
    if (is_same_file(pin, hard) || is_same_file(symbolic, folder))
        return 0;
    if (mkdir(pins, 0700) < 0 && errno != EEXIST)
        return error_from_errno(error, "cannot make the folder %s", pins);
    Error exists;
    file_create_text(pins, PIN, "", 0600, &exists);
    file_create_text(pins, BASELINE, "", 0600, &exists);
    unlink(hard);
    unlink(symbolic);
    if (link(pin, hard) < 0 && symlink(folder, symbolic) < 0)
        return error_from_errno(error, "cannot make the link %s", symbolic);
    return 0;
}

void images_unpin(const char *images_dir, const char *folder)
{
    AUTO_FREE char *hard = text_new("%s/" PIN, folder);
    unlink(hard);
    Manifest manifest;
    Error ignored;
    if (manifest_read(folder, MANIFEST_SNAPSHOT, &manifest, &ignored) < 0)
        return;
    AUTO_FREE char *symbolic = symbolic_pin(images_dir, manifest.image.id, folder);
    unlink(symbolic);
}

static nlink_t count_links(DIR *folder, const char *name)
{
    struct stat status;
    return fstatat(dirfd(folder), name, &status, 0) == 0 ? status.st_nlink : 1;
}

/* Fails with EBUSY and says how to find the snapshot, if there is one or that cannot be told. */
static int check_unpinned(const char *images_dir, const char *id, Error *error)
{
    AUTO_FREE char *pins = text_new("%s/" BUILDS "/%s/" PINS, images_dir, id);
    DIR *folder = opendir(pins);
    if (!folder)
        return errno == ENOENT ? 0 : error_set(error, EBUSY, "cannot list %s: %s", pins, strerror(errno));
    int result = 0;
    if (count_links(folder, PIN) > count_links(folder, BASELINE))
        result = error_set(error, EBUSY, "another deskd's saved state needs it. To see which: find / -samefile %s/" PIN,
                           pins);
    for (const struct dirent *entry; result == 0 && (entry = readdir(folder));) {
        char target[PATH_MAX] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1) > 0)
            result = error_set(
                error, EBUSY, "another deskd's saved state needs it, last seen at %s. If that is deleted, remove %s/%s",
                target, pins, entry->d_name);
    }
    closedir(folder);
    return result;
}

int images_begin(const char *images_dir, const char *id, Error *error)
{
    AUTO_FREE char *builds = text_new("%s/" BUILDS, images_dir);
    AUTO_FREE char *folder = images_build_folder(images_dir, id);
    /* Whoever could open the folder could lock it. */
    if (folder_make(builds, 0755, error) < 0 || folder_make(folder, 0711, error) < 0)
        return -error->code;
    AUTO_CLOSE int lock = images_lock(images_dir, id, error);
    if (lock < 0 || file_create_text(folder, COLLECTABLE, "", 0600, error) < 0)
        return -error->code;
    return take_fd(&lock);
}

int images_begin_import(const char *images_dir, const char *id, Error *error)
{
    if (access(images_dir, F_OK) < 0 && folder_make(images_dir, 0755, error) < 0)
        return -error->code;
    AUTO_FREE char *folder = images_build_folder(images_dir, id);
    AUTO_CLOSE int lock = images_begin(images_dir, id, error);
    if (lock < 0 || file_create_text(folder, IMPORTED, "", 0600, error) < 0)
        return -error->code;
    return take_fd(&lock);
}

int images_publish(const char *images_dir, const char *name, const char *id, Error *error)
{
    AUTO_FREE char *target = text_new(BUILDS "/%s", id);
    AUTO_FREE char *draft = text_new("%s/%s/link", images_dir, target);
    AUTO_FREE char *link = text_new("%s/%s", images_dir, name);
    unlink(draft); /* left by a crash */
    if (symlink(target, draft) < 0 || rename(draft, link) < 0)
        return error_from_errno(error, "cannot publish %s", link);
    return file_sync(images_dir, ".", error);
}

/* The caller has the build locked exclusively. */
static void retire(const char *images_dir, const char *id)
{
    AUTO_FREE char *retired = text_new("%s/" RETIRED, images_dir);
    AUTO_FREE char *from = images_build_folder(images_dir, id);
    AUTO_FREE char *to = text_new("%s/%s", retired, id);
    if ((mkdir(retired, 0700) < 0 && errno != EEXIST) || rename(from, to) < 0)
        log_message(LOG_WARNING, "cannot remove the image build %s: %s", id, strerror(errno));
    else
        log_message(LOG_INFO, "removed the image build %s", id);
}

static bool was_built_as(const char *images_dir, const char *id, const char *name)
{
    Manifest manifest;
    Error ignored;
    return images_read_build(images_dir, id, &manifest, &ignored) == 0 &&
           text_equal(image_key(manifest.image.name, manifest.image.workspace).text, name);
}

bool images_is_named(const char *images_dir, const char *id)
{
    DIR *folder = opendir(images_dir);
    if (!folder)
        return true;
    bool named = false;
    char target[ID_SIZE];
    for (const struct dirent *entry; !named && (entry = readdir(folder));)
        named = resolve(images_dir, entry->d_name, target) && text_equal(target, id);
    closedir(folder);
    return named;
}

int images_delete(const char *images_dir, const char *name, Error *error)
{
    char newest[ID_SIZE];
    if (!resolve(images_dir, name, newest))
        return images_error_missing(images_dir, name, error);

    AUTO_FREE IdList *builds = list_builds(images_dir, BUILDS);
    AUTO_FREE int *locks = memory_zeroed(builds->count + 1, sizeof(int));
    int result = 0;
    for (size_t i = 0; i < builds->count; i++) {
        const char *id = builds->ids[i];
        bool belongs = text_equal(id, newest) || was_built_as(images_dir, id, name);
        locks[i] = belongs ? lock_build(images_dir, id, LOCK_EX) : -ENOENT;
        if (locks[i] == -EWOULDBLOCK)
            result = error_set(error, EBUSY,
                               "image \"%s\" is in use by a desktop, a saved state or an archive (build %s)", name, id);
        else if (locks[i] >= 0 && result == 0 && check_unpinned(images_dir, id, error) < 0)
            result = error_set(error, EBUSY, "image \"%s\" is in use: %s", name, error->message);
    }

    AUTO_FREE char *link = text_new("%s/%s", images_dir, name);
    if (result == 0 && unlink(link) < 0)
        result = error_from_errno(error, "cannot remove %s", link);
    for (size_t i = 0; i < builds->count; i++) {
        AUTO_CLOSE int lock = locks[i];
        if (result == 0 && lock >= 0 && !images_is_named(images_dir, builds->ids[i]))
            retire(images_dir, builds->ids[i]);
    }
    return result;
}

/* No snapshot can need a build that was never finished. */
static bool is_collectable(const char *images_dir, const char *id)
{
    AUTO_FREE char *marker = text_new("%s/" BUILDS "/%s/" COLLECTABLE, images_dir, id);
    AUTO_FREE char *manifest = text_new("%s/" BUILDS "/%s/" MANIFEST_FILE, images_dir, id);
    return access(marker, F_OK) == 0 || (access(manifest, F_OK) < 0 && errno == ENOENT);
}

static bool is_imported(const char *images_dir, const char *id)
{
    AUTO_FREE char *marker = text_new("%s/" BUILDS "/%s/" IMPORTED, images_dir, id);
    return access(marker, F_OK) == 0;
}

void images_retire_unused(const char *images_dir, const ImageScan *earlier, bool only_imported)
{
    AUTO_FREE IdList *builds = list_builds(images_dir, BUILDS);
    for (size_t i = 0; i < builds->count; i++) {
        const char *id = builds->ids[i];
        if (!(only_imported ? is_imported : is_collectable)(images_dir, id) || image_scan_names(earlier, id) ||
            images_is_named(images_dir, id))
            continue;
        /* Its maker may have published it and let go meanwhile. */
        AUTO_CLOSE int lock = lock_build(images_dir, id, LOCK_EX);
        Error in_use;
        if (lock >= 0 && !images_is_named(images_dir, id) && check_unpinned(images_dir, id, &in_use) == 0)
            retire(images_dir, id);
    }
}

void images_protect(const char *images_dir)
{
    AUTO_FREE IdList *builds = list_builds(images_dir, BUILDS);
    for (size_t i = 0; i < builds->count; i++) {
        AUTO_FREE char *folder = images_build_folder(images_dir, builds->ids[i]);
        Error ignored;
        file_protect(folder, layer_role_name(LAYER_MEMORY), &ignored);
    }
}

void images_purge(const char *images_dir)
{
    AUTO_FREE IdList *builds = list_builds(images_dir, RETIRED);
    for (size_t i = 0; i < builds->count; i++) {
        AUTO_FREE char *folder = text_new("%s/" RETIRED "/%s", images_dir, builds->ids[i]);
        folder_remove(folder);
    }
}
