/* Keeps a checker out of the policy's sight. */
#pragma once

#include <deskd/error.h>

/* In a guest with a system bus, systemd tells anyone the arguments of a unit's processes, a checker's among them. This
 * ends that, and costs nothing the second time. */
int check_silence_systemd(Error *error);

/* From now on a process is shown only to those who could trace it, since a checker's text is in its arguments and those
 * of its children. It stays so, because a checker may leave children behind. */
int hide_processes(Error *error);
