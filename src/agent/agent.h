/* The agent as a process. */
#pragma once

/* The account that commands run as unless they name another. */
const char *agent_desktop_user(void);

/* Ends the session and turns this process into `program`, on the same channel. Returns only in a forked remainder,
 * which serves no calls and exits when the commands that are still running no longer need it. */
void agent_become(const char *program);
