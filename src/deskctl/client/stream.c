/* Answers that are taken as they come: line by line, or into a file. */
#include "api.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/byte_queue.h>
#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/tree.h>

typedef struct Lines {
    ByteQueue line; /* as much of it as has come */
    LineTaker *take;
    void *context;
} Lines;

static bool take_bytes(void *context, const char *bytes, size_t size)
{
    Lines *lines = context;
    for (const char *end; (end = memchr(bytes, '\n', size)); size -= (size_t)(end + 1 - bytes), bytes = end + 1) {
        byte_queue_append(&lines->line, bytes, (size_t)(end - bytes));
        byte_queue_append(&lines->line, "", 1);
        if (!lines->take(lines->context, (const char *)byte_queue_front(&lines->line)))
            return false;
        byte_queue_drop(&lines->line, lines->line.size);
    }
    byte_queue_append(&lines->line, bytes, size);
    return true;
}

void api_fetch_lines(Command *command, const char *method, const char *path, const char *accept, LineTaker *take,
                     void *context)
{
    Lines lines = {.take = take, .context = context};
    const Transfer transfer = {.accept = accept, .receive = take_bytes, .context = &lines};
    AUTO_RESPONSE Response response = {0};
    api_transfer(command, method, path, command->fields, &transfer, &response);
    byte_queue_clear(&lines.line);
}

/* The file being written, which must not outlive a failure or an interruption; empty when writing in place. */
static char partial[PATH_MAX];

static void remove_partial(void)
{
    unlink(partial);
}

static FILE *open_partial(const char *path)
{
    const char *slash = strrchr(path, '/');
    TEXT_FORMAT(partial, "%.*s.deskctl-XXXXXX", slash ? (int)(slash + 1 - path) : 0, path);
    on_interruption(remove_partial);
    int fd = mkstemp(partial);
    return fd < 0 ? NULL : fdopen(fd, "w");
}

/* Gives in `*final` the name that the file will take, past any links, and in `*old` the status of the file that it will
 * replace, if any. */
static FILE *open_target(const SavedFile *file, char **final, struct stat *old)
{
    *partial = '\0';
    if (text_equal(file->path, "-"))
        return fdopen(dup(STDOUT_FILENO), "w");
    struct stat status;
    bool exists = (file->replaces_link ? lstat : stat)(file->path, &status) == 0 && !S_ISLNK(status.st_mode);
    if (exists && !S_ISREG(status.st_mode))
        return fopen(file->path, "we");
    if (exists)
        *old = status;
    *final = exists ? realpath(file->path, NULL) : text_new("%s", file->path);
    return *final ? open_partial(*final) : NULL;
}

/* The source's if it has one, but a file that only its owner could use stays so. */
static mode_t choose_mode(int source, mode_t old)
{
    if (source >= 0)
        return tree_keep_private((mode_t)source & ACCESSPERMS, old);
    mode_t mask = umask(0);
    umask(mask);
    return old ? old : DEFFILEMODE & ~mask;
}

static bool write_bytes(void *stream, const char *bytes, size_t size)
{
    return fwrite(bytes, 1, size, stream) == size;
}

json_t *api_fetch_file(Command *command, const char *path, json_t *query, const SavedFile *file)
{
    AUTO_FREE char *final = NULL;
    struct stat old = {0};
    FILE *stream = open_target(file, &final, &old);
    if (!stream)
        exit_failed(command, "cannot write %s: %s", file->path, strerror(errno));
    if (file->refuses_terminal && isatty(fileno(stream)))
        exit_usage(command, "this cannot be written to a terminal; name a file, or pipe it to a program");

    AUTO_RESPONSE Response response = {0};
    const Transfer transfer = {.receive = write_bytes, .context = stream};
    bool answered = api_try_transfer(command, "GET", path, query, &transfer, &response);
    if (response.json) {
        unlink(partial);
    } else if (fflush(stream) != 0 ||
               (old.st_mode && response.mode >= 0 && !tree_may_replace(AT_FDCWD, final, &old, (mode_t)response.mode)) ||
               (final && fchmod(fileno(stream), choose_mode(response.mode, old.st_mode) & file->mode) < 0) ||
               (final && file->durable && fsync(fileno(stream)) < 0) || (final && rename(partial, final) < 0)) {
        int cause = errno;
        unlink(partial);
        exit_failed(command, "cannot write %s: %s", file->path, strerror(cause));
    }
    fclose(stream);
    if (!answered)
        exit(failure_report(command, response.json));
    return json_incref(response.json);
}
