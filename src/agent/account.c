#include "account.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

#define USERS_FILE "/etc/passwd"
#define GROUPS_FILE "/etc/group"

const char *account_desktop_user = "user";

/* Parsing the files is a large part of starting a short command, so the last account is kept while they are the same.
 */
static struct {
    Account account;
    struct stat users;
    struct stat groups;
} kept;

/* Also brings `known` up to date. */
static bool has_changed(const char *path, struct stat *known)
{
    struct stat now = {0};
    stat(path, &now);
    bool changed = now.st_ino != known->st_ino || now.st_size != known->st_size ||
                   now.st_ctim.tv_sec != known->st_ctim.tv_sec || now.st_ctim.tv_nsec != known->st_ctim.tv_nsec;
    *known = now;
    return changed;
}

static bool read_user(const char *name, Account *account)
{
    FILE *file = fopen(USERS_FILE, "re");
    if (!file)
        return false;
    const struct passwd *user;
    while ((user = fgetpwent(file)) && !text_equal(user->pw_name, name))
        continue;
    fclose(file);
    if (!user)
        return false;
    *account = (Account){.uid = user->pw_uid, .gid = user->pw_gid, .groups = {user->pw_gid}, .group_count = 1};
    TEXT_COPY(account->name, name);
    TEXT_COPY(account->home, user->pw_dir);
    TEXT_COPY(account->shell, user->pw_shell);
    return true;
}

static void read_groups(Account *account)
{
    FILE *file = fopen(GROUPS_FILE, "re");
    if (!file)
        return;
    for (const struct group *group; (group = fgetgrent(file));)
        for (char *const *member = group->gr_mem; *member; member++)
            if (account->group_count < GROUPS_MAX && text_equal(*member, account->name))
                account->groups[account->group_count++] = group->gr_gid;
    fclose(file);
}

const Account *account_find(const char *name, Error *error)
{
    bool users_changed = has_changed(USERS_FILE, &kept.users);
    bool groups_changed = has_changed(GROUPS_FILE, &kept.groups);
    if (!users_changed && !groups_changed && kept.account.group_count > 0 && text_equal(kept.account.name, name))
        return &kept.account;

    kept.account.group_count = 0;
    if (!read_user(name, &kept.account)) {
        error_set(error, EINVAL, "the desktop has no user \"%s\"", name);
        return NULL;
    }
    read_groups(&kept.account);
    return &kept.account;
}

char *account_path(const Account *account, const char *path)
{
    if (*path == '/')
        return text_new("%s", path);
    if (*path == '~' && (!path[1] || path[1] == '/'))
        return text_new("%s%s", account->home, path + 1);
    return text_new("%s/%s", account->home, path);
}
