/* The verbs that copy a whole folder. A child does the work as the user, so that the agent goes on serving. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/tree.h>

#include "command.h"
#include "files.h"
#include "relay.h"

typedef struct FolderCopy {
    Relay relay;
    int folder;
    bool is_new;
    Error *outcome; /* in memory that the child shares. Its code is 0 once that has succeeded */
} FolderCopy;

/* In the child, whose stdin is the socket and whose stdout is the folder. */

static void pack(void *context)
{
    const FolderCopy *copy = context;
    FILE *stream = memory_checked(fdopen(STDIN_FILENO, "w"));
    if (tree_pack(STDOUT_FILENO, ".", stream, copy->outcome) == 0)
        copy->outcome->code = 0;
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
    if (tree_unpack(stream, &target, copy->outcome) == 0)
        copy->outcome->code = 0;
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

static void finish(Call *call, void *state)
{
    Error outcome = *((const FolderCopy *)state)->outcome;
    if (outcome.code)
        call_fail(call, &outcome);
    else
        call_succeed(call, NULL);
}

static int start_child(FolderCopy *copy, const json_t *request, void (*work)(void *context), Error *error)
{
    int ends[2];
    void *shared = mmap(NULL, sizeof(Error), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    copy->outcome = shared == MAP_FAILED ? NULL : shared;
    if (!copy->outcome || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot start the copy");
    *copy->outcome = (Error){EIO, "the process that made the copy ended early"};
    AUTO_CLOSE int theirs = ends[1];
    copy->relay.fd = ends[0];
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    const Account *account = path_account(request, error);
    return account ? command_fork(account, theirs, copy->folder, work, copy, error) : -error->code;
}

static void start(Call *call, FolderCopy *copy, const json_t *request, bool is_writing)
{
    *copy = (FolderCopy){{call, .fd = -1, .finished = finish}, .folder = -1};
    Error error;
    if (path_use(request, is_writing ? open_target : open_source, copy, &error) < 0 ||
        start_child(copy, request, is_writing ? unpack : pack, &error) < 0)
        call_fail(call, &error);
    else
        relay_open(&copy->relay);
}

static void read_start(Call *call, void *state, json_t *request)
{
    start(call, state, request, false);
}

static void write_start(Call *call, void *state, json_t *request)
{
    start(call, state, request, true);
}

/* A child that is still at work finds its socket closed, and stops. */
static void clear(void *state)
{
    FolderCopy *copy = state;
    relay_clear(&copy->relay);
    cleanup_close(&copy->folder);
    if (copy->outcome)
        munmap(copy->outcome, sizeof(Error));
}

const Verb read_folder_verb = {"read-folder", sizeof(FolderCopy), read_start, RELAY_HANDLERS, .clear = clear};
const Verb write_folder_verb = {"write-folder", sizeof(FolderCopy), write_start, RELAY_HANDLERS, .clear = clear};
