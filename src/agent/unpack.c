/* Unpacking runs as root in the clean copy, and trusts nothing in the bundle: root in the desktop could have made it.
 * Every entry is made anew inside a folder that is held open, so no link is ever written through. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/wire.h>

#include "bundle.h"
#include "isolation.h"

enum {
    FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW
};

/* A file or folder that is being filled. */
typedef struct Level {
    int fd;
    Piece piece;
    char *path;
} Level;

typedef struct Unpacking {
    FILE *bundle;
    char **roots; /* the paths that were asked for, with no link in them */
    size_t root_count;
    Level levels[BUNDLE_DEPTH_MAX];
    size_t depth;
    char **links;
    size_t link_count;
} Unpacking;

static void require(bool is_sound)
{
    if (!is_sound)
        errx(EXIT_FAILURE, "the desktop sent malformed files");
}

/* Follows the links on the way to the last name, as far as the folders exist. Takes `path`. */
static char *resolve_folders(char *path)
{
    AUTO_FREE char *taken = path;
    for (char *slash = strrchr(path, '/'); slash > path; slash = memrchr(path, '/', (size_t)(slash - path))) {
        AUTO_FREE char *folder = text_new("%.*s", (int)(slash - path), path);
        AUTO_FREE char *real = realpath(folder, NULL);
        if (real)
            return text_new("%s%s", real[1] ? real : "", slash);
    }
    return text_new("%s", path);
}

/* The outermost root that is `path` or holds it, or NULL. */
static const char *root_of(const Unpacking *unpacking, const char *path)
{
    const char *found = NULL;
    for (char **root = unpacking->roots; root < unpacking->roots + unpacking->root_count; root++) {
        size_t length = strlen(*root);
        if (strncmp(path, *root, length) == 0 && strchr("/", path[length]) && (!found || length < strlen(found)))
            found = *root;
    }
    return found;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    /* A filesystem's top folder stays, and is filled again. */
    if (remove(path) == 0 || (errno == EBUSY && walk->level == 0))
        return 0;
    err(WIRE_EXIT_BAD_PATH, "cannot replace %s", path);
}

/* Makes the folders that are missing above a root, each with the owner of the one above. */
static int open_parent(const char *root)
{
    AUTO_FREE char *path = text_new("%.*s", (int)(strrchr(root, '/') - root), root);
    int folder = open("/", FOLDER_FLAGS);
    for (char *rest = path, *name; (name = strtok_r(rest, "/", &rest));) {
        AUTO_CLOSE int above = folder;
        struct stat status;
        bool is_made = fstat(above, &status) == 0 && mkdirat(above, name, 0755) == 0;
        folder = openat(above, name, FOLDER_FLAGS);
        if (folder < 0 || (is_made && fchown(folder, status.st_uid, status.st_gid) < 0))
            err(EXIT_FAILURE, "cannot make the folders above %s", root);
    }
    return folder;
}

static void leave_level(Unpacking *unpacking)
{
    const Level *level = &unpacking->levels[--unpacking->depth];
    const Piece *piece = &level->piece;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {piece->modified_at_s, piece->modified_at_ns}};
    /* A set-uid program would give root to whatever the checker runs as another user. */
    mode_t mode = piece->mode & (piece->kind == PIECE_FOLDER ? ALLPERMS : ACCESSPERMS);
    if (fchown(level->fd, piece->uid, piece->gid) < 0 || fchmod(level->fd, mode) < 0 || futimens(level->fd, times) < 0)
        err(EXIT_FAILURE, "cannot finish %s", level->path);
    close(level->fd);
    free(level->path);
}

/* Returns false at the end. `bytes` get a NUL after them. */
static bool read_piece(Unpacking *unpacking, Piece *piece, char bytes[BUNDLE_DATA_MAX + 1])
{
    if (fread(piece, sizeof(*piece), 1, unpacking->bundle) != 1)
        return false;
    require(piece->size <= BUNDLE_DATA_MAX && fread(bytes, 1, piece->size, unpacking->bundle) == piece->size);
    bytes[piece->size] = '\0';
    return true;
}

/* These take `path`. */

static void make_link(Unpacking *unpacking, const Piece *piece, int folder, const char *name, char *path)
{
    static char target[BUNDLE_DATA_MAX + 1];
    require(read_piece(unpacking, &(Piece){0}, target));
    if (symlinkat(target, folder, name) < 0 || fchownat(folder, name, piece->uid, piece->gid, AT_SYMLINK_NOFOLLOW) < 0)
        err(EXIT_FAILURE, "cannot make %s", path);
    unpacking->links = memory_grow(unpacking->links, unpacking->link_count, sizeof(char *));
    unpacking->links[unpacking->link_count++] = path;
}

static void enter_level(Unpacking *unpacking, const Piece *piece, int folder, const char *name, char *path)
{
    int fd = -1;
    if (piece->kind == PIECE_FILE)
        fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    else if (mkdirat(folder, name, 0700) == 0 || piece->depth == 0)
        fd = openat(folder, name, FOLDER_FLAGS);
    if (fd < 0)
        err(EXIT_FAILURE, "cannot make %s", path);
    unpacking->levels[unpacking->depth++] = (Level){fd, *piece, path};
}

/* Returns false for one that is passed over with all that is under it. */
static bool take_entry(Unpacking *unpacking, const Piece *piece, const char *name)
{
    require(piece->path < unpacking->root_count && piece->depth <= unpacking->depth &&
            piece->depth < BUNDLE_DEPTH_MAX && !strchr(name, '/'));
    while (unpacking->depth > piece->depth)
        leave_level(unpacking);

    /* A root within another has come with that one. */
    const char *root = unpacking->roots[piece->path];
    const Level *above = piece->depth > 0 ? &unpacking->levels[piece->depth - 1] : NULL;
    if (!above && root_of(unpacking, root) != root)
        return false;

    AUTO_CLOSE int parent = above ? -1 : open_parent(root);
    int folder = above ? above->fd : parent;
    char *path = above ? text_new("%s/%s", above->path, name) : text_new("%s", root);
    name = strrchr(path, '/') + 1;
    /* A walk can meet a name twice in a folder that changes under it. */
    if (above && faccessat(folder, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0) {
        free(path);
        return false;
    }
    (piece->kind == PIECE_LINK ? make_link : enter_level)(unpacking, piece, folder, name, path);
    return true;
}

static void take_data(const Unpacking *unpacking, const void *bytes, size_t size)
{
    require(unpacking->depth > 0);
    const Level *level = &unpacking->levels[unpacking->depth - 1];
    errno = ENOSPC; /* what a short write means */
    if (write(level->fd, bytes, size) != (ssize_t)size)
        err(EXIT_FAILURE, "cannot write %s", level->path);
}

static void take_pieces(Unpacking *unpacking)
{
    static char bytes[BUNDLE_DATA_MAX + 1];
    uint32_t skipped_depth = UINT32_MAX;
    for (Piece piece; read_piece(unpacking, &piece, bytes);) {
        require(piece.kind <= PIECE_DATA);
        if (piece.kind == PIECE_DATA && skipped_depth == UINT32_MAX)
            take_data(unpacking, bytes, piece.size);
        else if (piece.kind != PIECE_DATA && piece.depth <= skipped_depth)
            skipped_depth = take_entry(unpacking, &piece, bytes) ? UINT32_MAX : piece.depth;
    }
    while (unpacking->depth > 0)
        leave_level(unpacking);
}

/* One that leads nowhere now might lead to a file that the checker makes. One through /proc/self/cwd would lead
 * somewhere else for the checker than it does here. */
static bool leads_inside(const Unpacking *unpacking, const char *link)
{
    struct open_how how = {.flags = O_PATH, .resolve = RESOLVE_NO_MAGICLINKS};
    AUTO_CLOSE int fd = (int)syscall(SYS_openat2, AT_FDCWD, link, &how, sizeof(how));
    AUTO_FREE char *real = fd < 0 ? NULL : realpath(link, NULL);
    return real && root_of(unpacking, real);
}

int bundle_unpack(char **paths)
{
    static Unpacking unpacking;
    unpacking.bundle = fopen(WIRE_BUNDLE_PATH, "re");
    if (!unpacking.bundle || unlink(WIRE_BUNDLE_PATH) < 0)
        err(EXIT_FAILURE, "cannot open " WIRE_BUNDLE_PATH);
    isolation_end_users_processes();
    for (; *paths; paths++) {
        unpacking.roots = memory_grow(unpacking.roots, unpacking.root_count, sizeof(char *));
        unpacking.roots[unpacking.root_count++] = resolve_folders(bundle_locate(*paths));
    }
    /* What the policy has deleted must be gone here too. */
    for (size_t i = 0; i < unpacking.root_count; i++)
        nftw(unpacking.roots[i], remove_entry, BUNDLE_DEPTH_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    take_pieces(&unpacking);

    for (char **link = unpacking.links; link < unpacking.links + unpacking.link_count; link++) {
        if (leads_inside(&unpacking, *link))
            continue;
        if (unlink(*link) < 0)
            err(EXIT_FAILURE, "cannot remove %s", *link);
        bundle_leave_out(*link, "it is a link that does not lead to one of the files");
    }
    return EXIT_SUCCESS;
}
