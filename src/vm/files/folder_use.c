#include "folder_use.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "layer.h"

typedef struct Link {
    FolderUse *use;
    ino_t inode;
    nlink_t link_count;
    int64_t bytes;
} Link;

static void list_links(const char *parent, FolderUse *use, Link **links, size_t *count)
{
    AUTO_FREE char *path = text_new("%s/%s", parent, use->name);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat file;
        if (fstatat(dirfd(folder), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(file.st_mode))
            continue;
        /* XFS allocates ahead of a growing file, and takes that back. */
        int64_t bytes = MIN(file.st_blocks * S_BLKSIZE, file.st_size);
        use->whole_bytes += strstr(entry->d_name, layer_role_name(LAYER_PATCH)) ? 0 : bytes;
        *links = memory_grow(*links, *count, sizeof(Link));
        (*links)[(*count)++] = (Link){use, file.st_ino, file.st_nlink, bytes};
    }
    closedir(folder);
}

static int compare_inodes(const void *a, const void *b)
{
    ino_t first = ((const Link *)a)->inode;
    ino_t second = ((const Link *)b)->inode;
    return (first > second) - (first < second);
}

void folder_use_measure_all(const char *parent, FolderUse *uses, size_t count)
{
    AUTO_FREE Link *links = NULL;
    size_t link_count = 0;
    for (size_t i = 0; i < count; i++) {
        uses[i].bytes = uses[i].whole_bytes = 0;
        list_links(parent, &uses[i], &links, &link_count);
    }
    if (!links)
        return;
    qsort(links, link_count, sizeof(Link), compare_inodes);
    for (size_t first = 0, end = 0; first < link_count; first = end) {
        while (end < link_count && links[end].inode == links[first].inode)
            end++;
        for (size_t i = first; i < end && end - first >= links[first].link_count; i++)
            links[i].use->bytes += links[i].bytes / (int64_t)(end - first);
    }
}

FolderUse folder_use_measure(const char *parent, const char *name)
{
    FolderUse use = {0};
    TEXT_COPY(use.name, name);
    folder_use_measure_all(parent, &use, 1);
    return use;
}
