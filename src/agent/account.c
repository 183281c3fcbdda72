#include "account.h"

#include <errno.h>
#include <grp.h>
#include <stdio.h>

#include <deskd/text.h>

enum {
    GROUPS_MAX = 256
};

const struct passwd *account_find(const char *name, Error *error)
{
    FILE *file = fopen("/etc/passwd", "re");
    const struct passwd *account = NULL;
    while (file && (account = fgetpwent(file)) && !text_equal(account->pw_name, name))
        continue;
    if (file)
        fclose(file);
    if (!account)
        error_set(error, EINVAL, "the desktop has no user \"%s\"", name);
    return account;
}

int account_join_groups(const struct passwd *account)
{
    gid_t groups[GROUPS_MAX] = {account->pw_gid};
    size_t count = 1;
    FILE *file = fopen("/etc/group", "re");
    if (!file)
        return -1;
    for (const struct group *group; (group = fgetgrent(file));)
        for (char *const *member = group->gr_mem; *member; member++)
            if (count < GROUPS_MAX && text_equal(*member, account->pw_name))
                groups[count++] = group->gr_gid;
    fclose(file);
    return setgroups(count, groups);
}
