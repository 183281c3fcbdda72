/* Packing runs beside the policy's processes, which may change anything at any moment. Nothing that they do to the
 * files makes it fail, since a failure would spare the policy its score: what cannot be taken is left out. */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/wire.h>

#include "account.h"
#include "bundle.h"

typedef struct Packing {
    uint32_t path;
    int64_t bytes;
    int64_t entries;
} Packing;

/* A file, a folder or a link that is about to be packed. */
typedef struct Entry {
    int folder;
    const char *name; /* in that folder */
    const char *path;
    uint32_t depth;
} Entry;

static void put(Piece piece, const void *bytes)
{
    if (fwrite(&piece, sizeof(piece), 1, stdout) != 1 || fwrite(bytes, 1, piece.size, stdout) != piece.size)
        err(EXIT_FAILURE, "cannot send the files");
}

static void put_entry(const Packing *packing, const Entry *entry, PieceKind kind, const struct stat *status)
{
    put((Piece){kind, entry->depth ? (uint32_t)strlen(entry->name) : 0, packing->path, entry->depth, status->st_mode,
                status->st_uid, status->st_gid, (uint32_t)status->st_mtim.tv_nsec, status->st_mtim.tv_sec},
        entry->name);
}

/* These return why the entry is left out, or NULL. */

static const char *pack_file(Packing *packing, const Entry *entry, int fd, const struct stat *status)
{
    static char bytes[BUNDLE_DATA_MAX];
    if (status->st_size > WIRE_BUNDLE_BYTES_MAX - packing->bytes)
        return "it would take the files past their limit in bytes";
    packing->bytes += status->st_size;
    put_entry(packing, entry, PIECE_FILE, status);
    ssize_t size = 0;
    for (off_t left = status->st_size; (size = read(fd, bytes, MIN((size_t)left, sizeof(bytes)))) > 0; left -= size)
        put((Piece){.kind = PIECE_DATA, .size = (uint32_t)size}, bytes);
    return NULL;
}

static const char *pack_link(Packing *packing, const Entry *entry, const struct stat *status)
{
    char target[PATH_MAX];
    ssize_t size = readlinkat(entry->folder, entry->name, target, sizeof(target) - 1);
    if (size <= 0)
        return strerror(errno);
    put_entry(packing, entry, PIECE_LINK, status);
    put((Piece){.kind = PIECE_DATA, .size = (uint32_t)size}, target);
    return NULL;
}

static void pack(Packing *packing, const Entry *entry);

/* Takes `fd`. */
static const char *pack_folder(Packing *packing, const Entry *entry, int fd, const struct stat *status)
{
    DIR *folder = memory_checked(fdopendir(fd));
    put_entry(packing, entry, PIECE_FOLDER, status);
    const struct dirent *child;
    while ((child = readdir(folder)) && packing->entries < WIRE_BUNDLE_ENTRIES_MAX) {
        AUTO_FREE char *path = text_new("%s/%s", entry->path, child->d_name);
        if (!text_equal(child->d_name, ".") && !text_equal(child->d_name, ".."))
            pack(packing, &(Entry){fd, child->d_name, path, entry->depth + 1});
    }
    closedir(folder);
    return child ? "the rest of it would take the files past their limit in number" : NULL;
}

/* Root's links are the system's own, such as /bin. */
static bool is_behind_a_link(const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = text_new("%.*s", (int)(slash - path), path);
        struct stat status;
        if (lstat(folder, &status) == 0 && S_ISLNK(status.st_mode) && status.st_uid != 0)
            return true;
    }
    return false;
}

static const char *pack_entry(Packing *packing, const Entry *entry)
{
    static const char special[] = "it is a pipe, a socket or a device";
    struct stat status;
    if (entry->depth >= BUNDLE_DEPTH_MAX || strlen(entry->path) >= PATH_MAX / 2)
        return "its path is too long";
    if (entry->depth == 0 && is_behind_a_link(entry->path))
        return "a folder above it is a link";
    if (fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return strerror(errno);
    if (S_ISLNK(status.st_mode))
        return pack_link(packing, entry, &status);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return special;

    /* It may have become something else meanwhile. */
    AUTO_CLOSE int fd = openat(entry->folder, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0)
        return strerror(errno);
    if (S_ISDIR(status.st_mode))
        return pack_folder(packing, entry, take_fd(&fd), &status);
    return S_ISREG(status.st_mode) ? pack_file(packing, entry, fd, &status) : special;
}

static void pack(Packing *packing, const Entry *entry)
{
    packing->entries++;
    const char *reason = pack_entry(packing, entry);
    if (reason)
        bundle_leave_out(entry->path, reason);
}

/* The real user stays root, so that the policy can neither stop nor kill this process. */
static void take_users_rights(void)
{
    Error error;
    const Account *account = account_find(account_desktop_user, &error);
    if (!account)
        errx(EXIT_FAILURE, "%s", error.message);
    if (account->uid != getuid() && (setgroups(account->group_count, account->groups) < 0 ||
                                     setegid(account->gid) < 0 || seteuid(account->uid) < 0))
        err(EXIT_FAILURE, "cannot act as \"%s\"", account->name);
}

int bundle_pack(char **paths)
{
    take_users_rights();
    for (Packing packing = {0}; paths[packing.path]; packing.path++) {
        AUTO_FREE char *path = bundle_locate(paths[packing.path]);
        pack(&packing, &(Entry){AT_FDCWD, path, path, 0});
    }
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
