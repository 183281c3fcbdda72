#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <deskd/log.h>

Test(log, lines_cannot_be_forged_and_the_threshold_drops_chatter)
{
    FILE *file = tmpfile();
    cr_assert_not_null(file);
    int original = dup(STDERR_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    setenv("JOURNAL_STREAM", "0:0", true); /* inherited from a service, and not this stderr */

    log_resource(LOG_INFO, "default", "d-0123456789ab", "label %s", "a\nerror: forged\x1b");
    log_set_threshold(LOG_WARNING);
    log_message(LOG_INFO, "dropped");
    log_message(LOG_WARNING, "kept");
    dup2(original, STDERR_FILENO);

    char text[128] = "";
    cr_assert_gt(pread(fileno(file), text, sizeof(text) - 1, 0), 0);
    cr_assert_str_eq(text, "label a error: forged \nwarning: kept\n");
    fclose(file);
}
