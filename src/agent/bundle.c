#include "bundle.h"

#include <stdio.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/wire.h>

#include "account.h"
#include "path.h"

char *bundle_locate(const char *path)
{
    /* Checkers are written for root's shell, where the user's home is ~user. */
    size_t name_length = *path == '~' ? strcspn(path + 1, "/") : 0;
    AUTO_FREE char *user = name_length ? text_new("%.*s", (int)name_length, path + 1) : NULL;
    AUTO_FREE char *plain = user ? text_new("~%s", path + 1 + name_length) : NULL;
    Error error;
    const Account *account = account_find(user ? user : account_desktop_user, &error);
    if (account)
        return path_absolute(plain ? plain : path, account->home);
    fprintf(stderr, "%s\n", error.message);
    exit(WIRE_EXIT_BAD_PATH);
}

void bundle_leave_out(const char *path, const char *reason)
{
    for (; *path; path++)
        fputc(*path == '\n' ? ' ' : *path, stderr);
    fprintf(stderr, ": %s\n", reason);
}
