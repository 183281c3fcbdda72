#include "unclaimed.h"

#include <errno.h>
#include <fts.h>
#include <string.h>

#include <deskd/memory.h>

#include "files.h"
#include "qemu.h"

/* libvirt's names are such as ID.xml and domain-7-ID. */
static bool find_machine(const char *name, char machine[ID_SIZE])
{
    const char *start = strstr(name, "m-");
    return start && id_is(ID_MACHINE, text_format(machine, ID_SIZE, "%.*s", (int)strcspn(start, "."), start));
}

static bool was_handed_over(const Driver *driver, const char *machine)
{
    AUTO_FREE char *folder = text_new("%s/%s", driver->machines_dir, machine);
    Process process;
    Assignment assignment;
    Error error;
    int result = process_recall(folder, &process, &assignment, &error);
    process_close(&process);
    return result == -ENOEXEC || *assignment.machine;
}

void unclaimed_remove(const Driver *driver)
{
    AUTO_FREE char *run = text_new("%s/run/qemu", driver->root);
    AUTO_FREE char *lib = text_new("%s/lib/qemu", driver->root);
    FTS *tree = fts_open((char *[]){run, lib, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        char machine[ID_SIZE];
        if (entry->fts_info == FTS_DP || !find_machine(entry->fts_name, machine) || was_handed_over(driver, machine))
            continue;
        qemu_kill_by_name(driver, machine);
        fts_set(tree, entry, FTS_SKIP);
        if (entry->fts_info == FTS_D)
            folder_remove(entry->fts_path);
        else
            unlink(entry->fts_path);
    }
    if (tree)
        fts_close(tree);
}
