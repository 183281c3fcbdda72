/* deskd takes a spend cap that is already reached, and closes every desktop. So a person at a terminal is asked first,
 * and unless they agree these end deskctl. With any other standard input they do nothing. */
#pragma once

#include "verb.h"

/* Before the command's fields are sent as the workspace's own limits. */
void spend_cap_confirm_limits(Command *command);
/* Before they are sent as the terms of the workspace in the first operand. */
void spend_cap_confirm_terms(Command *command);
