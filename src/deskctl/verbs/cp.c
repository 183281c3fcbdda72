#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/id.h>

#include "verb.h"

typedef struct Copy {
    Command *command;
    char route[ROUTE_SIZE];
} Copy;

/* The PATH of "DESKTOP:PATH", giving the desktop's route; NULL for a local name. */
static const char *remote_path(Copy *copy, const char *operand)
{
    char id[2 * ID_SIZE];
    size_t length = strcspn(operand, ":");
    if (!operand[length] || !id_is(ID_DESKTOP, TEXT_FORMAT(id, "%.*s", (int)length, operand)))
        return NULL;
    resource_route(copy->command, DESKTOP, id, "/files", copy->route);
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

static int refuse_folder(const Copy *copy, const char *path)
{
    return fail_usage(copy->command, "%s is a folder; copy it with -r", path);
}

static void skip(const char *path)
{
    notice("left out %s, which is neither a file nor a folder", path);
}

static int send_stream(Copy *copy, FILE *stream, const char *remote, const struct stat *status)
{
    char mode[8];
    json_auto_t *query = query_for(copy, remote);
    if (status && S_ISREG(status->st_mode))
        json_object_set_new(query, "mode", json_string(TEXT_FORMAT(mode, "%03o", status->st_mode & ACCESSPERMS)));
    AUTO_RESPONSE Response response = {0};
    int result = api_transfer(copy->command, "PUT", copy->route, query, &(Transfer){.upload = stream}, &response);
    if (result == STATUS_DONE && copy->command->json)
        print_json(response.json);
    return result;
}

static int send_path(Copy *copy, const char *local, const char *remote);

static int send_folder(Copy *copy, const char *local, const char *remote)
{
    if (!command_has(copy->command, "recursive"))
        return refuse_folder(copy, local);
    DIR *folder = opendir(local);
    if (!folder)
        return fail(copy->command, "cannot read %s: %s", local, strerror(errno));
    int result = STATUS_DONE;
    bool is_empty = true;
    for (const struct dirent *entry; result == STATUS_DONE && (entry = readdir(folder));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        is_empty = false;
        AUTO_FREE char *from = text_new("%s/%s", local, entry->d_name);
        AUTO_FREE char *to = text_new("%s/%s", remote, entry->d_name);
        struct stat status;
        if (lstat(from, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
            skip(from);
        else
            result = send_path(copy, from, to);
    }
    closedir(folder);
    if (is_empty)
        notice("left out %s, which is an empty folder", local);
    return result;
}

static int send_path(Copy *copy, const char *local, const char *remote)
{
    struct stat status;
    if (stat(local, &status) == 0 && S_ISDIR(status.st_mode))
        return send_folder(copy, local, remote);
    FILE *file = fopen(local, "re");
    if (!file)
        return fail(copy->command, "cannot read %s: %s", local, strerror(errno));
    int result = send_stream(copy, file, remote, &status);
    fclose(file);
    return result;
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

static int fetch_path(Copy *copy, const char *remote, const char *local);

static int fetch_entries(Copy *copy, const char *remote, const char *local, const json_t *entries)
{
    int result = STATUS_DONE;
    for (size_t i = 0; result == STATUS_DONE && i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        AUTO_FREE char *from = text_new("%s/%s", remote, field_text(entry, "name"));
        AUTO_FREE char *to = text_new("%s/%s", local, field_text(entry, "name"));
        /* The guest chose the name, so it may not lead through a link that happens to be here. */
        struct stat status;
        if (lstat(to, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
            result = fail(copy->command, "%s is in the way, and is neither a file nor a folder", to);
        else if (text_equal(field_text(entry, "type"), "file") || text_equal(field_text(entry, "type"), "folder"))
            result = fetch_path(copy, from, to);
        else
            skip(from);
    }
    return result;
}

static int fetch_folder(Copy *copy, const char *remote, const char *local, json_t *first_page)
{
    if (!command_has(copy->command, "recursive"))
        return refuse_folder(copy, remote);
    if (text_equal(local, "-"))
        return fail_usage(copy->command, "a folder cannot go to standard output");
    if (mkdir(local, ACCESSPERMS) < 0 && errno != EEXIST)
        return fail(copy->command, "cannot make %s: %s", local, strerror(errno));

    json_auto_t *query = query_for(copy, remote);
    json_auto_t *page = json_incref(first_page);
    int result = STATUS_DONE;
    while (result == STATUS_DONE) {
        result = fetch_entries(copy, remote, local, json_object_get(page, "items"));
        if (result != STATUS_DONE || !*field_text(page, "next"))
            break;
        json_object_set(query, "after", json_object_get(page, "next"));
        json_decref(page);
        page = NULL;
        result = api_fetch(copy->command, "GET", copy->route, query, &page);
    }
    return result;
}

static bool is_local_folder(const char *path)
{
    struct stat status;
    return !text_equal(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int fetch_path(Copy *copy, const char *remote, const char *local)
{
    /* Only a folder can be copied onto a folder, and this way only a folder is found. */
    bool is_folder = is_local_folder(local);
    AUTO_FREE char *path = text_new("%s%s", remote, is_folder ? "/." : "");
    json_auto_t *query = query_for(copy, path);
    AUTO_RESPONSE Response response = {0};
    int result = is_folder ? api_transfer(copy->command, "GET", copy->route, query, NULL, &response)
                           : api_fetch_file(copy->command, copy->route, query, &(SavedFile){local, .mode = ACCESSPERMS},
                                            &response);
    return result == STATUS_DONE && response.json ? fetch_folder(copy, remote, local, response.json) : result;
}

static int run(Command *command)
{
    Copy copy = {.command = command};
    const char *source = command->operands[0];
    const char *target = command->operands[1];
    const char *remote_source = remote_path(&copy, source);
    const char *remote_target = remote_path(&copy, target);
    if (!remote_source == !remote_target)
        return fail_usage(command, "cp needs one name of the form DESKTOP:PATH, and one on this host");

    if (remote_source) {
        AUTO_FREE char *local = place_for(remote_source, target, is_local_folder(target));
        return fetch_path(&copy, remote_source, local);
    }
    if (text_equal(source, "-"))
        return send_stream(&copy, stdin, remote_target, NULL);
    AUTO_FREE char *remote = place_for(source, remote_target, is_remote_folder(&copy, remote_target));
    return send_path(&copy, source, remote);
}

static const Option OPTIONS[] = {
    {"recursive", VALUE_FLAG, .letter = 'r', .help = "Copy a folder and the files in it"},
    {"user", VALUE_TEXT, "NAME", .letter = 'u', .field = "user",
     .help = "Use this user's rights, such as root's (the desktop's user)"},
    {0},
};

const Verb verb_cp = {
    .name = "cp",
    .operands = "SOURCE TARGET",
    .options = {OPTIONS},
    .summary = "Copy files into or out of a desktop",
    .details = "One of the two is DESKTOP:PATH, where PATH starts from the user's home. A local - is standard input or "
               "output.",
    .example = "deskctl cp report.pdf \"$id\":Documents/",
    .run = run,
};
