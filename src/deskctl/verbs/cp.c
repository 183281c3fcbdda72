#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/id.h>

#include "verb.h"

typedef struct Copy {
    Command *command;
    char route[NAME_SIZE];
} Copy;

/* The PATH of "DESKTOP:PATH", giving the desktop's route; NULL for a local name. */
static const char *remote_path(Copy *copy, const char *operand)
{
    char id[2 * ID_SIZE];
    size_t length = strcspn(operand, ":");
    if (!operand[length] || !id_is(ID_DESKTOP, TEXT_FORMAT(id, "%.*s", (int)length, operand)))
        return NULL;
    TEXT_FORMAT(copy->route, "/v1/desktops/%s/files", id);
    return operand[length + 1] ? operand + length + 1 : ".";
}

static json_t *query_for(const Copy *copy, const char *path)
{
    json_t *query = json_copy(copy->command->fields);
    json_object_set_new(query, "path", json_string_nocheck(path));
    return query;
}

/* `target`, or if that is a folder the place in it for `source`. */
static char *place_for(const char *source, const char *target, bool is_folder)
{
    AUTO_FREE char *name = text_new("%s", source);
    bool has_slash = *target && target[strlen(target) - 1] == '/';
    const char *last = basename(name);
    if (!(is_folder || has_slash) || text_equal(last, ".."))
        return text_new("%s", target);
    return text_new("%s%s%s", target, has_slash ? "" : "/", last);
}

static void require_recursive(const Copy *copy, const char *folder)
{
    if (!command_has(copy->command, "recursive"))
        exit_usage(copy->command, "%s is a folder; copy it with -r", folder);
}

/* Whether there is something at `path` that is neither a file nor a folder, such as a link. */
static bool is_special(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static void skip(const char *path)
{
    notice("left out %s, which is neither a file nor a folder", path);
}

static void send_stream(Copy *copy, FILE *stream, const char *remote, const struct stat *status)
{
    json_auto_t *query = query_for(copy, remote);
    if (status && S_ISREG(status->st_mode))
        json_object_set_new(query, "mode", json_sprintf("%03o", status->st_mode & ACCESSPERMS));
    AUTO_RESPONSE Response response = {0};
    api_transfer(copy->command, "PUT", copy->route, query, &(Transfer){.upload = stream}, &response);
    verb_print(copy->command, response.json);
}

static void send_path(Copy *copy, const char *local, const char *remote);

static void send_folder(Copy *copy, const char *local, const char *remote)
{
    require_recursive(copy, local);
    DIR *folder = opendir(local);
    if (!folder)
        exit_failed(copy->command, "cannot read %s: %s", local, strerror(errno));
    bool is_empty = true;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        is_empty = false;
        AUTO_FREE char *from = text_new("%s/%s", local, entry->d_name);
        AUTO_FREE char *to = text_new("%s/%s", remote, entry->d_name);
        if (is_special(from))
            skip(from);
        else
            send_path(copy, from, to);
    }
    closedir(folder);
    if (is_empty)
        notice("left out %s, which is an empty folder", local);
}

static void send_path(Copy *copy, const char *local, const char *remote)
{
    struct stat status;
    if (stat(local, &status) == 0 && S_ISDIR(status.st_mode)) {
        send_folder(copy, local, remote);
        return;
    }
    FILE *file = fopen(local, "re");
    if (!file)
        exit_failed(copy->command, "cannot read %s: %s", local, strerror(errno));
    send_stream(copy, file, remote, &status);
    fclose(file);
}

static bool is_remote_folder(Copy *copy, const char *path)
{
    AUTO_FREE char *inside = text_new("%s/.", path);
    json_auto_t *query = query_for(copy, inside);
    json_object_set_new(query, "limit", json_integer(1));
    AUTO_RESPONSE Response response = {0};
    Error error;
    return client_transfer(&copy->command->client, "GET", copy->route, query, NULL, &response, &error) == 0 &&
           response_ok(&response);
}

static void fetch_path(Copy *copy, const char *remote, const char *local);

static void fetch_entries(Copy *copy, const char *remote, const char *local, const json_t *page)
{
    const json_t *entries = json_object_get(page, "items");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        AUTO_FREE char *from = text_new("%s/%s", remote, field_text(entry, "name"));
        AUTO_FREE char *to = text_new("%s/%s", local, field_text(entry, "name"));
        /* The guest chose the name, so it may not lead through a link that happens to be here. */
        if (is_special(to))
            exit_failed(copy->command, "%s is in the way, and is neither a file nor a folder", to);
        if (text_equal(field_text(entry, "type"), "file") || text_equal(field_text(entry, "type"), "folder"))
            fetch_path(copy, from, to);
        else
            skip(from);
    }
}

static void fetch_folder(Copy *copy, const char *remote, const char *local, json_t *first_page)
{
    require_recursive(copy, remote);
    if (text_equal(local, "-"))
        exit_usage(copy->command, "a folder cannot go to standard output");
    if (mkdir(local, ACCESSPERMS) < 0 && errno != EEXIST)
        exit_failed(copy->command, "cannot make %s: %s", local, strerror(errno));

    json_auto_t *query = query_for(copy, remote);
    json_auto_t *page = json_incref(first_page);
    fetch_entries(copy, remote, local, page);
    while (*field_text(page, "next")) {
        json_object_set(query, "after", json_object_get(page, "next"));
        json_decref(page);
        page = api_fetch(copy->command, "GET", copy->route, query);
        fetch_entries(copy, remote, local, page);
    }
}

static bool is_local_folder(const char *path)
{
    struct stat status;
    return !text_equal(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static void fetch_path(Copy *copy, const char *remote, const char *local)
{
    /* Only a folder can be copied onto a folder. With "/." added, the request fails for anything else. */
    bool is_folder = is_local_folder(local);
    AUTO_FREE char *path = text_new("%s%s", remote, is_folder ? "/." : "");
    json_auto_t *query = query_for(copy, path);
    const SavedFile file = {local, .mode = ACCESSPERMS};
    json_auto_t *listing = is_folder ? api_fetch(copy->command, "GET", copy->route, query)
                                     : api_fetch_file(copy->command, copy->route, query, &file);
    if (listing)
        fetch_folder(copy, remote, local, listing);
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

    if (remote_source) {
        AUTO_FREE char *local = place_for(remote_source, target, is_local_folder(target));
        fetch_path(&copy, remote_source, local);
    } else if (text_equal(source, "-")) {
        send_stream(&copy, stdin, remote_target, NULL);
    } else {
        AUTO_FREE char *remote = place_for(source, remote_target, is_remote_folder(&copy, remote_target));
        send_path(&copy, source, remote);
    }
    return STATUS_DONE;
}

const Verb verb_cp = {
    .name = "cp",
    .operands = "SOURCE TARGET",
    .options = {{"recursive", VALUE_FLAG, .letter = 'r', .local = true, .help = "Copy a folder and the files in it"},
                {"user", VALUE_TEXT, "NAME", .letter = 'u',
                 .help = "Use this user's rights, such as root's (the desktop's user)"}},
    .summary = "Copy files into or out of a desktop",
    .details = "One of the two is DESKTOP:PATH, where PATH starts from the user's home. A local - is standard input or "
               "output.",
    .example = "deskctl cp report.pdf \"$id\":Documents/",
    .run = run,
};
