/* The variables and the folder with which a command begins. */
#pragma once

#include <jansson.h>

#include "account.h"

/* An object of "NAME=VALUE" by name: the agent's own, which the image sets; those of the session, for its user; the
 * account's; and last `additions`, a list of such texts. `login` is from login_variables. */
json_t *environment_gather(const Account *account, const json_t *login, const json_t *additions, bool is_checker);

/* The same as `environ` has them. The caller frees the list, whose texts are those of `entries`. */
char **environment_list(json_t *entries);

/* The image's working folder, or NULL if the command begins at home. */
const char *environment_folder(bool is_checker);
