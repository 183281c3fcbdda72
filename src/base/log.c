#include <deskd/log.h>

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#include <deskd/text.h>

static int threshold = LOG_INFO;

void log_set_threshold(int priority)
{
    threshold = priority;
}

/* JOURNAL_STREAM is inherited by whatever a service starts, so it counts only if it still describes stderr. */
static bool stderr_is_journal(void)
{
    const char *announced = getenv("JOURNAL_STREAM");
    struct stat status;
    char actual[48];
    return announced && fstat(STDERR_FILENO, &status) == 0 &&
           text_equal(announced, TEXT_FORMAT(actual, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino));
}

__attribute__((format(printf, 4, 0))) static void emit(int priority, const char *workspace, const char *resource,
                                                       const char *format, va_list list)
{
    if (priority > threshold)
        return;

    char line[1024];
    text_vformat(line, sizeof(line), format, list);
    for (char *at = line; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = ' ';

    if (!stderr_is_journal())
        fprintf(stderr, "%s%s\n", priority <= LOG_ERR ? "error: " : priority == LOG_WARNING ? "warning: " : "", line);
    else if (!resource)
        sd_journal_send("MESSAGE=%s", line, "PRIORITY=%d", priority, NULL);
    else
        sd_journal_send("MESSAGE=%s", line, "PRIORITY=%d", priority, "DESKD_WORKSPACE=%s", workspace,
                        "DESKD_RESOURCE=%s", resource, NULL);
}

void log_message(int priority, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    emit(priority, NULL, NULL, format, list);
    va_end(list);
}

void log_resource(int priority, const char *workspace, const char *resource, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    emit(priority, workspace, resource, format, list);
    va_end(list);
}
