/* The verbs that copy a whole folder. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/tree.h>

#include "child.h"
#include "files.h"

typedef struct FolderCopy {
    Child child;
    int folder;
    bool is_new;
} FolderCopy;

/* In the child, whose stdin is the socket and whose stdout is the folder. */

static void pack(void *context)
{
    const FolderCopy *copy = context;
    FILE *stream = memory_checked(fdopen(STDIN_FILENO, "w"));
    if (tree_pack(STDOUT_FILENO, ".", stream, copy->child.outcome) == 0)
        copy->child.outcome->code = 0;
}

typedef struct Report {
    size_t size;
    int64_t unnamed;
} Report;

static void report_left_out(void *context, const char *path, const char *reason)
{
    Report *report = context;
    if (report->size < WIRE_LEFT_OUT_BYTES_MAX / 2)
        report->size += (size_t)dprintf(STDIN_FILENO, "%.4096s: %.200s%c", path, reason, '\0');
    else
        report->unnamed++;
}

static void unpack(void *context)
{
    const FolderCopy *copy = context;
    FILE *stream = memory_checked(fdopen(STDIN_FILENO, "r"));
    Report report = {0};
    const TreeTarget target = {STDOUT_FILENO, copy->is_new, .left_out = report_left_out, .context = &report};
    if (tree_unpack(stream, &target, copy->child.outcome) == 0)
        copy->child.outcome->code = 0;
    if (report.unnamed)
        dprintf(STDIN_FILENO, "%jd more%c", (intmax_t)report.unnamed, '\0');
}

/* In the agent */

static int open_source(const char *path, void *context, Error *error)
{
    FolderCopy *copy = context;
    copy->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return copy->folder < 0 ? path_error(error, "read", path) : 0;
}

static int open_target(const char *path, void *context, Error *error)
{
    FolderCopy *copy = context;
    AUTO_FREE char *inside = text_new("%s/", path);
    copy->is_new = stat(path, &(struct stat){0}) < 0 && errno == ENOENT;
    if (copy->is_new && path_make_folders(inside, error) < 0)
        return -error->code;
    copy->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return copy->folder < 0 ? path_error(error, "write", path) : 0;
}

static void start(Call *call, FolderCopy *copy, const json_t *request, bool is_writing)
{
    child_prepare(&copy->child, call);
    copy->folder = -1;
    Error error;
    const Account *account = NULL;
    if (path_use(request, is_writing ? open_target : open_source, copy, &error) < 0 ||
        !(account = path_account(request, &error)))
        call_fail(call, &error);
    else
        child_start(&copy->child, account, copy->folder, is_writing ? unpack : pack);
}

static void read_start(Call *call, void *state, json_t *request)
{
    start(call, state, request, false);
}

static void write_start(Call *call, void *state, json_t *request)
{
    start(call, state, request, true);
}

static void clear(void *state)
{
    FolderCopy *copy = state;
    child_clear(&copy->child);
    cleanup_close(&copy->folder);
}

const Verb read_folder_verb = {"read-folder", sizeof(FolderCopy), read_start, RELAY_HANDLERS, .clear = clear};
const Verb write_folder_verb = {"write-folder", sizeof(FolderCopy), write_start, RELAY_HANDLERS, .clear = clear};
