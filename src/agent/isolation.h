/* Keeping a checker out of the reach of the policy's processes. */
#pragma once

#include <deskd/error.h>

/* From now on a process is shown only to those who could trace it, since a checker's text is in its arguments and those
 * of its children. It stays so, because a checker may leave children behind. */
int isolation_hide_processes(Error *error);

/* For a clean copy: ends every process of the desktop's user, or exits. They would go on changing the files, be they an
 * editor that saves by itself or something that the policy started before a fork. */
void isolation_end_users_processes(void);
