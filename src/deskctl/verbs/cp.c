#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <deskd/id.h>
#include <deskd/tree.h>

#include "verb.h"

typedef struct Copy {
    Command *command;
    char files_route[NAME_SIZE];
    char folder_route[NAME_SIZE];
} Copy;

/* The PATH of "DESKTOP:PATH", giving the desktop's routes; NULL for a local name. */
static const char *remote_path(Copy *copy, const char *operand)
{
    char id[2 * ID_SIZE];
    size_t length = strcspn(operand, ":");
    if (!operand[length] || !id_is(ID_DESKTOP, TEXT_FORMAT(id, "%.*s", (int)length, operand)))
        return NULL;
    TEXT_FORMAT(copy->files_route, "/v1/desktops/%s/files", id);
    TEXT_FORMAT(copy->folder_route, "/v1/desktops/%s/folder", id);
    return operand[length + 1] ? operand + length + 1 : ".";
}

static json_t *query_for(const Copy *copy, const char *path)
{
    json_t *query = json_copy(copy->command->fields);
    json_object_set_new(query, "path", json_string_nocheck(path));
    return query;
}

/* The name that `source` takes in a folder, for the caller to free. It is "." if its contents go straight in. */
static char *name_of(const char *source)
{
    AUTO_FREE char *path = text_new("%s", source);
    const char *name = basename(path);
    return text_new("%s", text_equal(name, "..") || text_equal(name, "/") || text_equal(source, "~") ? "." : name);
}

static bool ends_with_slash(const char *path)
{
    return *path && path[strlen(path) - 1] == '/';
}

/* For the caller to free. */
static char *place_in(const char *folder, const char *source)
{
    AUTO_FREE char *name = name_of(source);
    return text_new("%s%s%s", folder, ends_with_slash(folder) ? "" : "/", name);
}

static bool is_local_folder(const char *path)
{
    struct stat status;
    return !text_equal(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool is_remote_folder(Copy *copy, const char *path)
{
    AUTO_FREE char *inside = text_new("%s/.", path);
    json_auto_t *query = query_for(copy, inside);
    json_object_set_new(query, "limit", json_integer(1));
    AUTO_RESPONSE Response response = {0};
    if (api_try_transfer(copy->command, "GET", copy->files_route, query, NULL, &response))
        return true;
    /* Any other failure does not say, and a guess would put the copy in the wrong place. */
    if (response.status != 400 && response.status != 403 && response.status != 404)
        exit(failure_report(copy->command, response.json));
    return false;
}

static noreturn void refuse_folder(const Copy *copy, const char *folder)
{
    exit_usage(copy->command, "%s is a folder; copy it with -r", folder);
}

/* A folder goes as one stream, which a child makes or takes while deskctl speaks HTTP. */

typedef struct Child {
    pid_t pid; /* 0 in the child itself */
    FILE *stream;
} Child;

static Child start_child(const Copy *copy, bool child_writes)
{
    int ends[2];
    signal(SIGPIPE, SIG_IGN);
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0)
        exit_failed(copy->command, "cannot start a process: %s", strerror(errno));
    /* It stops when its pipe closes, and so can remove a file that is half written. */
    if (pid == 0)
        signal(SIGINT, SIG_IGN);
    bool writes = (pid == 0) == child_writes;
    close(ends[!writes]);
    return (Child){pid, memory_checked(fdopen(ends[writes], writes ? "w" : "r"))};
}

static bool finish_child(Child child)
{
    int status = 0;
    fclose(child.stream);
    return waitpid(child.pid, &status, 0) == child.pid && status == 0;
}

/* Into the desktop */

static int send_tree(Copy *copy, const char *local, const char *name, const char *folder)
{
    AUTO_CLOSE int fd = open(local, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        exit_failed(copy->command, "cannot read %s: %s", local, strerror(errno));
    Child child = start_child(copy, true);
    if (child.pid == 0)
        _exit(tree_pack(fd, name, child.stream, &(Error){0}) < 0);

    json_auto_t *query = query_for(copy, folder);
    AUTO_RESPONSE Response response = {0};
    api_transfer(copy->command, "PUT", copy->folder_route, query, &(Transfer){.upload = child.stream}, &response);
    finish_child(child); /* had it failed, the desktop would have refused the stream */
    verb_print(copy->command, response.json);
    const json_t *left_out = json_object_get(response.json, "left_out");
    for (size_t i = 0; i < json_array_size(left_out); i++)
        notice("left out %s", json_string_value(json_array_get(left_out, i)));
    return json_array_size(left_out) == 0 ? STATUS_DONE : STATUS_FAILED;
}

static int send_stream(Copy *copy, FILE *stream, const char *remote)
{
    json_auto_t *query = query_for(copy, remote);
    struct stat status;
    if (stream != stdin && fstat(fileno(stream), &status) == 0 && S_ISREG(status.st_mode))
        json_object_set_new(query, "mode", json_sprintf("%03o", status.st_mode & ACCESSPERMS));
    AUTO_RESPONSE Response response = {0};
    api_transfer(copy->command, "PUT", copy->files_route, query, &(Transfer){.upload = stream}, &response);
    verb_print(copy->command, response.json);
    return STATUS_DONE;
}

static int send_path(Copy *copy, const char *local, const char *remote)
{
    bool is_recursive = command_has(copy->command, "recursive");
    bool is_folder = is_local_folder(local);
    if (is_folder && !is_recursive)
        refuse_folder(copy, local);
    bool goes_inside = ends_with_slash(remote) || is_remote_folder(copy, remote);
    AUTO_FREE char *name = name_of(local);
    if (is_folder || (is_recursive && goes_inside))
        return send_tree(copy, local, goes_inside ? name : ".", remote);

    AUTO_FREE char *place = goes_inside ? place_in(remote, local) : text_new("%s", remote);
    FILE *file = fopen(local, "re");
    if (!file)
        exit_failed(copy->command, "cannot read %s: %s", local, strerror(errno));
    int status = send_stream(copy, file, place);
    fclose(file);
    return status;
}

/* Out of the desktop. A link on this host is followed only if the user named it, since an earlier copy may have
 * brought it. */

static void report_left_out(void *is_whole, const char *path, const char *reason)
{
    *(bool *)is_whole = false;
    notice("left out %s: %s", path, reason);
}

/* Reports its own failures. */
static bool unpack_into(const char *folder, bool is_named, FILE *stream)
{
    /* No folder is made for a request that is refused. */
    if (ungetc(getc(stream), stream) == EOF)
        return false;
    bool is_new = mkdir(folder, ACCESSPERMS) == 0;
    int flags = O_PATH | O_DIRECTORY | O_CLOEXEC | (is_named ? 0 : O_NOFOLLOW);
    AUTO_CLOSE int fd = is_new || errno == EEXIST ? open(folder, flags) : -1;
    if (fd < 0) {
        notice("cannot make %s: %s", folder, errno == ENOTDIR ? "a link or a file is in the way" : strerror(errno));
        return false;
    }
    bool is_whole = true;
    Error error;
    const TreeTarget target = {fd, is_new, .keeps_private = true, .left_out = report_left_out, .context = &is_whole};
    if (tree_unpack(stream, &target, &error) == 0)
        return is_whole;
    notice("%s", error.message);
    return false;
}

static bool write_bytes(void *stream, const char *bytes, size_t size)
{
    return fwrite(bytes, 1, size, stream) == size;
}

static int fetch_tree(Copy *copy, const char *remote, const char *folder, bool is_named)
{
    if (text_equal(folder, "-"))
        exit_usage(copy->command, "a folder cannot go to standard output");
    Child child = start_child(copy, false);
    if (child.pid == 0)
        _exit(!unpack_into(folder, is_named, child.stream));

    json_auto_t *query = query_for(copy, remote);
    AUTO_RESPONSE Response response = {0};
    const Transfer transfer = {.receive = write_bytes, .context = child.stream};
    bool is_answered = api_try_transfer(copy->command, "GET", copy->folder_route, query, &transfer, &response);
    bool child_has_left = ferror(child.stream);
    bool is_whole = finish_child(child);
    if (!is_answered && !child_has_left)
        return failure_report(copy->command, response.json);
    if (!is_whole)
        exit_failed(copy->command, "not all of %s was copied", remote);
    return STATUS_DONE;
}

static int fetch_path(Copy *copy, const char *remote, const char *local)
{
    bool goes_inside = ends_with_slash(local) || is_local_folder(local);
    AUTO_FREE char *place = goes_inside ? place_in(local, remote) : text_new("%s", local);
    if (command_has(copy->command, "recursive") && is_remote_folder(copy, remote)) {
        if (goes_inside)
            mkdir(local, ACCESSPERMS);
        return fetch_tree(copy, remote, place, !goes_inside);
    }

    json_auto_t *query = query_for(copy, remote);
    json_object_set_new(query, "limit", json_integer(1));
    const SavedFile file = {place, .mode = ACCESSPERMS, .replaces_link = goes_inside};
    json_auto_t *listing = api_fetch_file(copy->command, copy->files_route, query, &file);
    if (listing)
        refuse_folder(copy, remote);
    return STATUS_DONE;
}

static int run(Command *command)
{
    Copy copy = {.command = command};
    const char *source = command->operands[0];
    const char *target = command->operands[1];
    const char *remote_source = remote_path(&copy, source);
    const char *remote_target = remote_path(&copy, target);
    if (!remote_source == !remote_target)
        exit_usage(command, "cp needs one name of the form DESKTOP:PATH, and one on this host");

    if (remote_source)
        return fetch_path(&copy, remote_source, target);
    return text_equal(source, "-") ? send_stream(&copy, stdin, remote_target) : send_path(&copy, source, remote_target);
}

const Verb verb_cp = {
    .name = "cp",
    .operands = "SOURCE TARGET",
    .options = {{"recursive", VALUE_FLAG, .letter = 'r', .local = true, .help = "Copy a folder and all that is in it"},
                {"user", VALUE_TEXT, "NAME", .letter = 'u',
                 .help = "Use this user's rights, such as root's (the desktop's user)"}},
    .summary = "Copy files into or out of a desktop",
    .details = "One of the two is DESKTOP:PATH, where PATH starts from the user's home. A local - is standard input or "
               "output. Permissions, empty folders and links arrive as they are. What cannot be copied is named, and "
               "the exit status is then 1.",
    .example = "deskctl cp report.pdf \"$id\":Documents/",
    .run = run,
};
