#include "support.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include <deskd/text.h>
#include <deskd/timestamp.h>

static char scratch[PATH_MAX];

int64_t at(const char *timestamp)
{
    int64_t ms = 0;
    cr_assert(timestamp_parse(timestamp, &ms), "%s", timestamp);
    return ms;
}

int64_t pick(uint64_t *seed, int64_t min, int64_t max)
{
    *seed = *seed * UINT64_C(6364136223846793005) + 1;
    return min + (int64_t)((*seed >> 16) % (uint64_t)(max - min + 1));
}

const char *scratch_file(const char *name, const char *text)
{
    static char path[PATH_MAX];
    if (!*scratch)
        cr_assert(mkdtemp(TEXT_COPY(scratch, "/tmp/deskd-test-XXXXXX")));
    FILE *file = fopen(TEXT_FORMAT(path, "%s/%s", scratch, name), "we");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return remove(path);
}

void remove_scratch(void)
{
    if (*scratch)
        nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
