#include "environment.h"

#include <string.h>
#include <sys/stat.h>

#include <deskd/memory.h>

/* Set in the agent's unit in an image that was made from a container. */
#define FOLDER_VARIABLE "DESKD_FOLDER"

static void put_entry(json_t *entries, const char *entry)
{
    json_object_setn_new_nocheck(entries, entry, strcspn(entry, "="), json_string_nocheck(entry));
}

static void put_variable(json_t *entries, const char *name, const char *value)
{
    AUTO_FREE char *entry = text_new("%s=%s", name, value);
    put_entry(entries, entry);
}

/* Whether nobody but root can change or make what is at `path`. */
static bool is_roots_alone(const char *path)
{
    AUTO_FREE char *part = text_new("%s", path);
    for (char *end = strchr(part, '\0'); *path == '/' && end; end = strrchr(part, '/')) {
        struct stat status;
        *end = '\0';
        if (stat(part, &status) == 0 && (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH)))
            return false;
    }
    return *path == '/';
}

/* A container may have programs and libraries looked for in a folder where the policy could put its own. */
static void guard_search_paths(json_t *entries)
{
    static const char *const names[] = {"PATH",       "LD_LIBRARY_PATH", "LD_PRELOAD", "BASH_ENV", "PYTHONPATH",
                                        "PYTHONHOME", "NODE_PATH",       "PERL5LIB",   "RUBYLIB",  "CLASSPATH"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (!getenv(names[i]))
            continue;
        AUTO_FREE char *list = text_new("%s", getenv(names[i]));
        AUTO_FREE char *kept = text_new("%s:", list);
        char *end = kept;
        for (char *rest = list, *place; (place = strsep(&rest, ":"));)
            if (is_roots_alone(place))
                end = stpcpy(stpcpy(end, end > kept ? ":" : ""), place);
        json_object_del(entries, names[i]);
        if (end > kept)
            put_variable(entries, names[i], kept);
    }
}

json_t *environment_gather(const Account *account, const json_t *login, const json_t *additions, bool is_checker)
{
    static const char *const units[] = {"INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID", FOLDER_VARIABLE};
    bool has_session = text_equal(account->name, account_desktop_user);
    json_t *entries = json_object();
    for (char **entry = environ; *entry; entry++)
        put_entry(entries, *entry);
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++)
        json_object_del(entries, units[i]);
    if (is_checker && !has_session)
        guard_search_paths(entries);

    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)login, name, value)
        if (has_session || text_equal(name, "DISPLAY"))
            put_variable(entries, name, json_string_value(value));
    if (!has_session) {
        json_object_del(entries, "DBUS_SESSION_BUS_ADDRESS");
        json_object_del(entries, "XDG_RUNTIME_DIR");
    }
    put_variable(entries, "HOME", account->home);
    put_variable(entries, "USER", account->name);
    put_variable(entries, "LOGNAME", account->name);
    put_variable(entries, "SHELL", account->shell);
    for (size_t i = 0; i < json_array_size(additions); i++)
        put_entry(entries, json_string_value(json_array_get(additions, i)));
    return entries;
}

char **environment_list(json_t *entries)
{
    char **list = memory_zeroed(json_object_size(entries) + 1, sizeof(char *));
    size_t count = 0;
    for (void *at = json_object_iter(entries); at; at = json_object_iter_next(entries, at))
        list[count++] = (char *)json_string_value(json_object_iter_value(at));
    return list;
}

/* Not for a checker, whose `python -c` would import what the policy left there. */
const char *environment_folder(bool is_checker)
{
    return is_checker ? NULL : getenv(FOLDER_VARIABLE);
}
