#include "saved_file.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/text.h>

/* The file being written, which must not outlive an interruption; empty when writing in place. */
static char partial[PATH_MAX];

static void on_interrupt(int number)
{
    unlink(partial);
    signal(number, SIG_DFL);
    raise(number);
}

static FILE *open_partial(const char *path, mode_t mode)
{
    const char *slash = strrchr(path, '/');
    TEXT_FORMAT(partial, "%.*s.deskctl-XXXXXX", slash ? (int)(slash + 1 - path) : 0, path);
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_interrupt);
    int fd = mkstemp(partial);
    return fd < 0 || fchmod(fd, mode) < 0 ? NULL : fdopen(fd, "w");
}

/* Gives in `*final` the name that the file will take, past any links. */
static FILE *open_target(const SavedFile *file, char **final)
{
    *partial = '\0';
    if (text_equal(file->path, "-"))
        return fdopen(dup(STDOUT_FILENO), "w");
    struct stat old;
    bool exists = stat(file->path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return fopen(file->path, "we");
    *final = exists ? realpath(file->path, NULL) : text_new("%s", file->path);
    mode_t mask = umask(0);
    umask(mask);
    return *final ? open_partial(*final, exists ? old.st_mode & file->mode : file->mode & DEFFILEMODE & ~mask) : NULL;
}

static bool write_bytes(void *stream, const char *bytes, size_t size)
{
    return fwrite(bytes, 1, size, stream) == size;
}

int saved_file_fetch(Command *command, const char *route, json_t *query, const SavedFile *file, Response *response)
{
    AUTO_FREE char *final = NULL;
    FILE *stream = open_target(file, &final);
    if (!stream)
        return fail(command, "cannot write %s: %s", file->path, strerror(errno));

    int status =
        api_transfer(command, "GET", route, query, &(Transfer){.receive = write_bytes, .context = stream}, response);
    bool keeps = status == STATUS_DONE && !response->json;
    if (keeps && (fflush(stream) != 0 || (final && file->durable && fsync(fileno(stream)) < 0) ||
                  (final && rename(partial, final) < 0)))
        status = fail(command, "cannot write %s: %s", file->path, strerror(errno));
    if (!keeps || status != STATUS_DONE)
        unlink(partial);
    fclose(stream);
    return status;
}
