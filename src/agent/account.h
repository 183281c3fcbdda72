/* The guest's users. A static program has no name service, so these read the files. */
#pragma once

#include <pwd.h>

#include <deskd/error.h>

/* Good until the next call. NULL, with an error that blames the request, if there is no such user. */
const struct passwd *account_find(const char *name, Error *error);
/* Gives this process the account's supplementary groups. Returns -1 with errno set on failure. */
int account_join_groups(const struct passwd *account);
