#include "path.h"

#include <errno.h>
#include <grp.h>
#include <string.h>
#include <sys/fsuid.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "account.h"

char *path_absolute(const char *path, const char *home)
{
    if (*path == '/')
        return text_new("%s", path);
    if (*path == '~' && (!path[1] || path[1] == '/'))
        return text_new("%s%s", home, path + 1);
    return text_new("%s/%s", home, path);
}

int path_use(const json_t *request, int (*use)(const char *path, void *context, Error *error), void *context,
             Error *error)
{
    const char *given = json_string_value(json_object_get(request, "path"));
    const char *user = json_string_value(json_object_get(request, "user"));
    if (!given)
        return error_set(error, EINVAL, "the request names no path");
    const Account *account = account_find(user ? user : account_desktop_user, error);
    if (!account)
        return -error->code;
    AUTO_FREE char *path = path_absolute(given, account->home);
    if (account->uid == getuid())
        return use(path, context, error);

    if (setgroups(account->group_count, account->groups) < 0)
        return error_from_errno(error, "cannot act as \"%s\"", account->name);
    setfsgid(account->gid);
    setfsuid(account->uid);
    int status = use(path, context, error);
    setfsuid(getuid());
    setfsgid(getgid());
    setgroups(0, NULL);
    return status;
}

static int blame(int code)
{
    switch (code) {
    case ENOENT:
    case EACCES:
    case ENOSPC:
    case EIO:
        return code;
    case EPERM:
        return EACCES;
    case EDQUOT:
        return ENOSPC;
    default:
        return EINVAL;
    }
}

int path_error(Error *error, const char *verb, const char *path)
{
    return error_set(error, blame(errno), "cannot %s %.300s: %s", verb, path, strerror(errno));
}
