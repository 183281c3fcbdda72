/* Trusts nothing in the stream. Each entry is made by one name in a folder that is held open, and each of those was
 * opened by one name in the folder above it, never through a link. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/tree.h>

#include "tar.h"

enum {
    KEEPS_MODE = -1,
    DEFAULT_FOLDER_MODE = 0755, /* for one that has no entry of its own */
};

typedef struct Entry {
    char type;
    char *path;
    char *link;
    mode_t mode;
    int64_t size; /* -1 until a header gives it */
} Entry;

/* A folder on the way to the latest entry. It stays writable until it is left. */
typedef struct Level {
    int fd;
    char *name;
    bool is_new;
    int final_mode;
} Level;

/* A file or link that is made but not yet in place, because the next entry may say that its source was not all read. */
typedef struct Pending {
    int folder; /* of one of the levels */
    char interim[NAME_SIZE];
    char *name; /* NULL if there is none */
} Pending;

typedef struct Unpacking {
    FILE *stream;
    const TreeTarget *target;
    Level levels[TAR_DEPTH_MAX + 1]; /* the first is the target */
    size_t depth;                    /* the index of the last */
    int64_t unread;                  /* of the entry's data */
    char *refused_folder;            /* the path of the latest, whose entries need no report of their own */
    Pending pending;
    Error *error;
    int status; /* once it is negative, nothing more is read */
} Unpacking;

/* Reading */

static bool fail(Unpacking *unpacking, int code, const char *message)
{
    if (unpacking->status == 0)
        unpacking->status = error_set(unpacking->error, code, "%s", message);
    return false;
}

static bool require(Unpacking *unpacking, bool is_sound)
{
    return is_sound || fail(unpacking, EINVAL, "the stream is not an uncompressed tar, or is damaged");
}

static bool take_bytes(Unpacking *unpacking, void *bytes, size_t size)
{
    return unpacking->status == 0 &&
           (fread(bytes, 1, size, unpacking->stream) == size || fail(unpacking, EINVAL, "the stream was cut short"));
}

/* Copies what is unread to `fd`, or with -1 drops it. Returns false with errno set if it cannot be written. */
static bool take_data(Unpacking *unpacking, int fd)
{
    static char bytes[64 * 1024];
    for (size_t size; (size = MIN((size_t)unpacking->unread, sizeof(bytes))) && take_bytes(unpacking, bytes, size);) {
        unpacking->unread -= (int64_t)size;
        errno = ENOSPC; /* what a short write means */
        if (fd >= 0 && write(fd, bytes, size) != (ssize_t)size)
            return false;
    }
    return true;
}

static void take_padding(Unpacking *unpacking, int64_t size)
{
    take_bytes(unpacking, (char[TAR_BLOCK]){0}, tar_padding(size));
}

/* -1 if it is malformed. */
static int64_t number_of(const char *field, size_t size)
{
    int64_t value = 0;
    if ((uint8_t)*field == TAR_BINARY_NUMBER) {
        for (size_t i = 1; i < size && value >= 0; i++)
            value = value >> 48 ? -1 : value << 8 | (uint8_t)field[i];
        return value;
    }
    AUTO_FREE char *text = text_new("%.*s", (int)size, field);
    char *end;
    value = strtoll(text, &end, 8);
    return end[strspn(end, " ")] ? -1 : value;
}

static void replace_text(char **text, const char *value)
{
    free(*text);
    *text = text_new("%s", value);
}

/* Each record is "LENGTH NAME=VALUE\n", where the length counts all of it. */
static void apply_pax(Unpacking *unpacking, char *text, size_t size, Entry *entry)
{
    for (char *end = text + size; text < end;) {
        char *name;
        long length = strtol(text, &name, 10);
        if (!require(unpacking, length > name - text + 1 && length <= end - text && *name++ == ' '))
            return;
        text += length;
        text[-1] = '\0';
        char *value = name;
        strsep(&value, "=");
        if (!require(unpacking, value))
            return;
        if (text_equal(name, "path"))
            replace_text(&entry->path, value);
        else if (text_equal(name, "linkpath"))
            replace_text(&entry->link, value);
        else if (text_equal(name, "size"))
            require(unpacking, text_to_integer(value, 0, INT64_MAX, &entry->size));
        else if (strstr(name, "GNU.sparse.") == name)
            fail(unpacking, EINVAL, "the stream holds a file in tar's sparse form. Make it without --sparse");
    }
}

static void take_extension(Unpacking *unpacking, char type, int64_t size, Entry *entry)
{
    if (!require(unpacking, size <= TAR_TEXT_MAX))
        return;
    AUTO_FREE char *text = memory_zeroed((size_t)size + 1, 1);
    take_bytes(unpacking, text, (size_t)size);
    take_padding(unpacking, size);
    if (type == TAR_PAX)
        apply_pax(unpacking, text, (size_t)size, entry);
    else if (type != TAR_PAX_GLOBAL)
        replace_text(type == TAR_LONG_NAME ? &entry->path : &entry->link, text);
}

/* Only zeros may follow the first block of them. Otherwise it is a header that was wiped, and not the end. */
static void take_end(Unpacking *unpacking)
{
    for (int byte; (byte = getc(unpacking->stream)) != EOF && require(unpacking, byte == 0);)
        continue;
}

/* Returns false at the end, and after a failure. */
static bool take_entry(Unpacking *unpacking, Entry *entry)
{
    static const char extensions[] = {TAR_LONG_NAME, TAR_LONG_LINK, TAR_PAX, TAR_PAX_GLOBAL};
    for (TarHeader header; take_bytes(unpacking, &header, sizeof(header));) {
        if (memcmp(&header, &(TarHeader){0}, sizeof(header)) == 0) {
            take_end(unpacking);
            return false;
        }
        int64_t size = number_of(header.size, sizeof(header.size));
        int64_t mode = number_of(header.mode, sizeof(header.mode));
        int64_t checksum = number_of(header.checksum, sizeof(header.checksum));
        if (!require(unpacking, size >= 0 && mode >= 0 && checksum == tar_checksum(&header)))
            return false;
        if (memchr(extensions, header.type, sizeof(extensions))) {
            take_extension(unpacking, header.type, size, entry);
            continue;
        }

        /* GNU's form has other things in that place. */
        bool has_prefix = memcmp(header.magic, "ustar", sizeof("ustar")) == 0 && *header.prefix;
        if (!entry->path)
            entry->path = text_new("%.*s%s%.*s", has_prefix ? (int)sizeof(header.prefix) : 0, header.prefix,
                                   has_prefix ? "/" : "", (int)sizeof(header.name), header.name);
        for (size_t length = strlen(entry->path); length > 1 && entry->path[length - 1] == '/';)
            entry->path[--length] = '\0';
        if (!entry->link)
            entry->link = text_new("%.*s", (int)sizeof(header.link), header.link);
        entry->type = (char)(header.type ? header.type : TAR_FILE);
        entry->mode = (mode_t)mode & (entry->type == TAR_FOLDER ? ACCESSPERMS | S_ISVTX : ACCESSPERMS);
        entry->size = entry->size < 0 ? size : entry->size;
        return true;
    }
    return false;
}

static void entry_clear(Entry *entry)
{
    free(entry->path);
    free(entry->link);
}

/* Writing. Each function that returns text says why the entry is left out, or gives NULL. */

static const char *last_error(Unpacking *unpacking)
{
    const char *reason = strerror(errno);
    if (errno == ENOSPC || errno == EDQUOT)
        fail(unpacking, ENOSPC, reason);
    return reason;
}

static void finish_level(const Level *level)
{
    /* A filesystem without permissions may refuse. */
    if (level->final_mode != KEEPS_MODE)
        (void)!fchmodat(level->fd, ".", (mode_t)level->final_mode, 0);
}

static void leave_levels(Unpacking *unpacking, size_t depth)
{
    for (; unpacking->depth > depth; unpacking->depth--) {
        const Level *level = &unpacking->levels[unpacking->depth];
        finish_level(level);
        close(level->fd);
        free(level->name);
    }
}

/* Makes `name` the level below `depth`. */
static const char *enter_level(Unpacking *unpacking, size_t depth, const char *name)
{
    if (unpacking->depth > depth && text_equal(unpacking->levels[depth + 1].name, name))
        return NULL;
    leave_levels(unpacking, depth);
    if (depth == TAR_DEPTH_MAX)
        return TAR_DEPTH_REASON;
    int above = unpacking->levels[depth].fd;
    bool is_new = mkdirat(above, name, S_IRWXU) == 0;
    int fd = is_new || errno == EEXIST ? openat(above, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (fd < 0)
        return errno == ENOTDIR ? "a link or a file is in the way of a folder" : last_error(unpacking);
    unpacking->levels[++unpacking->depth] =
        (Level){fd, text_new("%s", name), is_new, is_new ? DEFAULT_FOLDER_MODE : KEEPS_MODE};
    return NULL;
}

static void set_folder_mode(Level *level, mode_t mode)
{
    struct stat old;
    if (level->is_new)
        level->final_mode = (int)mode;
    /* So that a read-only folder can be copied onto its earlier copy. */
    else if (!(mode & S_IWUSR) && fstat(level->fd, &old) == 0 && !(old.st_mode & S_IWUSR) &&
             fchmodat(level->fd, ".", (old.st_mode & ALLPERMS) | S_IWUSR, 0) == 0)
        level->final_mode = (int)(old.st_mode & ALLPERMS);
}

static bool write_file(Unpacking *unpacking, int folder, const char *name, const Entry *entry, const struct stat *old)
{
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0 || !take_data(unpacking, fd))
        return false;
    /* Only root can keep the owner. */
    if (S_ISREG(old->st_mode))
        (void)!fchown(fd, old->st_uid, old->st_gid);
    /* A filesystem without permissions may refuse. */
    fchmod(fd, unpacking->target->keeps_private ? tree_keep_private(entry->mode, old->st_mode) : entry->mode);
    return unpacking->status == 0 && close(take_fd(&fd)) == 0;
}

static const char *place_file_or_link(Unpacking *unpacking, int folder, const char *name, const Entry *entry)
{
    struct stat old = {0};
    if (fstatat(folder, name, &old, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISREG(old.st_mode) && !S_ISLNK(old.st_mode))
        return "a folder, a pipe or a device is in its way";
    if (S_ISREG(old.st_mode) &&
        !tree_may_replace(folder, name, &old, entry->type == TAR_LINK ? ACCESSPERMS : entry->mode))
        return last_error(unpacking);

    uint64_t number = 0;
    (void)!getrandom(&number, sizeof(number), 0);
    Pending *pending = &unpacking->pending;
    const char *interim = TEXT_FORMAT(pending->interim, ".deskd-%" PRIx64, number);
    bool is_made = entry->type == TAR_LINK ? symlinkat(entry->link, folder, interim) == 0
                                           : write_file(unpacking, folder, interim, entry, &old);
    if (is_made) {
        pending->folder = folder;
        pending->name = text_new("%s", name);
        return NULL;
    }
    const char *reason = last_error(unpacking);
    unlinkat(folder, interim, 0);
    return reason;
}

static const char *finish_pending(Unpacking *unpacking, bool is_whole)
{
    Pending *pending = &unpacking->pending;
    AUTO_FREE char *name = pending->name;
    pending->name = NULL;
    if (!name || (is_whole && renameat(pending->folder, pending->interim, pending->folder, name) == 0))
        return NULL;
    const char *reason = is_whole ? last_error(unpacking) : NULL;
    unlinkat(pending->folder, pending->interim, 0);
    return reason;
}

static char *next_name(char **rest)
{
    char *name;
    while ((name = strtok_r(*rest, "/", rest)) && text_equal(name, "."))
        continue;
    return name;
}

static const char *place(Unpacking *unpacking, const Entry *entry)
{
    AUTO_FREE char *path = text_new("/%s/", entry->path);
    if (entry->type == TAR_LEFT_OUT)
        return entry->link;
    if (*entry->path == '/' || strstr(path, "/../"))
        return "its name leads out of the folder";
    if (entry->type == TAR_HARD_LINK)
        return "it is a hard link; tar's --hard-dereference sends it as a file";
    if (entry->type != TAR_FILE && entry->type != TAR_LINK && entry->type != TAR_FOLDER)
        return TAR_SPECIAL_REASON;

    size_t depth = 0;
    char *rest = path;
    for (char *name = next_name(&rest), *next; name; name = next, depth++) {
        next = next_name(&rest);
        if (!next && entry->type != TAR_FOLDER)
            return place_file_or_link(unpacking, unpacking->levels[depth].fd, name, entry);
        const char *reason = enter_level(unpacking, depth, name);
        if (reason)
            return reason;
    }
    if (entry->type != TAR_FOLDER)
        return "it has no name";
    set_folder_mode(&unpacking->levels[depth], entry->mode);
    return NULL;
}

static void report(Unpacking *unpacking, const Entry *entry, const char *reason)
{
    const char *folder = unpacking->refused_folder;
    if (folder && strstr(entry->path, folder) == entry->path && entry->path[strlen(folder)] == '/')
        return;
    if (entry->type == TAR_FOLDER)
        replace_text(&unpacking->refused_folder, entry->path);
    const char *path = entry->path + (strncmp(entry->path, "./", 2) == 0 ? 2 : 0);
    unpacking->target->left_out(unpacking->target->context, path, reason);
}

static void note_outcome(Unpacking *unpacking, const Entry *entry, const char *reason)
{
    Error *error = unpacking->error;
    if (unpacking->status < 0)
        error_set(error, error->code, "cannot write %.300s: %s", entry->path, error->message);
    else if (reason)
        report(unpacking, entry, reason);
}

/* Places `entry`, and replaces it with the next. Returns false if there is none. */
static bool unpack_entry(Unpacking *unpacking, Entry *entry)
{
    unpacking->unread = entry->size;
    note_outcome(unpacking, entry, place(unpacking, entry));
    take_data(unpacking, -1);
    take_padding(unpacking, entry->size);

    Entry next = {.size = -1};
    bool has_next = take_entry(unpacking, &next);
    bool is_withdrawn = has_next && next.type == TAR_LEFT_OUT && text_equal(next.path, entry->path);
    const char *reason = finish_pending(unpacking, unpacking->status == 0 && !is_withdrawn);
    if (reason)
        note_outcome(unpacking, entry, reason);
    entry_clear(entry);
    *entry = next;
    return has_next && unpacking->status == 0;
}

int tree_unpack(FILE *stream, const TreeTarget *target, Error *error)
{
    Unpacking unpacking = {stream, target, .levels = {{target->folder, NULL, target->is_new, KEEPS_MODE}},
                           .error = error};
    Entry entry = {.size = -1};
    for (bool has_entry = take_entry(&unpacking, &entry); has_entry;)
        has_entry = unpack_entry(&unpacking, &entry);
    entry_clear(&entry);
    leave_levels(&unpacking, 0);
    finish_level(unpacking.levels);
    free(unpacking.refused_folder);
    return unpacking.status;
}
