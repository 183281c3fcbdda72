/* The daemon's log: the journal when systemd connected it to stderr, otherwise stderr. Safe on any thread.
 * Control characters are replaced, so text from a user or a guest cannot forge a line. */
#pragma once

#include <syslog.h>

/* `priority` is LOG_ERR, LOG_WARNING or LOG_INFO. */
__attribute__((format(printf, 2, 3))) void log_message(int priority, const char *format, ...);

/* Also gives the journal the fields DESKD_WORKSPACE and DESKD_RESOURCE. */
__attribute__((format(printf, 4, 5))) void log_resource(int priority, const char *workspace, const char *resource,
                                                        const char *format, ...);

/* Drops messages less urgent than `priority`. */
void log_set_threshold(int priority);
