/* The guest's users. A static program has no name service, so this reads the files. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include <deskd/error.h>
#include <deskd/text.h>

enum {
    GROUPS_MAX = 256
};

typedef struct Account {
    char name[NAME_SIZE];
    char home[PATH_MAX];
    char shell[PATH_MAX];
    uid_t uid;
    gid_t gid;
    gid_t groups[GROUPS_MAX];
    size_t group_count;
} Account;

/* The account that commands run as unless they name another. */
extern const char *account_desktop_user;

/* Good until the next call. NULL, with an error that blames the request, if there is no such user. */
const Account *account_find(const char *name, Error *error);

/* `path` is absolute, or starts from the account's home with or without "~/". For the caller to free. */
char *account_path(const Account *account, const char *path);
