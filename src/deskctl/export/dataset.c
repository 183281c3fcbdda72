#include "dataset.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdalign.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/embedded.h>
#include <deskd/id.h>
#include <deskd/memory.h>
#include <deskd/text.h>

#define ROWS "metadata.jsonl"
#define PARTIAL_ROWS "metadata.jsonl.partial"
#define EPISODES "episodes.jsonl"
#define CARD "README.md"
#define BLANK "blank.pbm"

extern const Embedded dataset_card[];

static struct {
    Command *command;
    const char *path;
    int folder;
    bool is_new;
    volatile sig_atomic_t is_unfinished;
    FILE *rows, *episodes;
    int64_t pictures;
} dataset;

/* This runs in a signal's handler, where readdir and nftw may not. */
static void remove_subfolder(const char *name)
{
    AUTO_CLOSE int folder = openat(dataset.folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    alignas(struct dirent64) char entries[4096];
    for (ssize_t size; (size = getdents64(folder, entries, sizeof(entries))) > 0;)
        for (const char *at = entries; at < entries + size; at += ((const struct dirent64 *)at)->d_reclen)
            unlinkat(folder, ((const struct dirent64 *)at)->d_name, 0);
    unlinkat(dataset.folder, name, AT_REMOVEDIR);
}

static void remove_unfinished(void)
{
    static const char *const files[] = {ROWS, PARTIAL_ROWS, EPISODES, BLANK};
    if (!dataset.is_unfinished)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++)
        unlinkat(dataset.folder, files[i], 0);
    remove_subfolder(DATASET_PICTURES);
    remove_subfolder(DATASET_LONG);
    unlinkat(dataset.folder, CARD, 0);
    if (dataset.is_new)
        rmdir(dataset.path);
}

static void check(bool is_written)
{
    if (!is_written)
        exit_failed(dataset.command, "cannot write to %s: %s", dataset.path, strerror(errno));
}

/* `how` is O_EXCL or O_TRUNC. */
static FILE *create(const char *name, int how)
{
    int fd = openat(dataset.folder, name, O_WRONLY | O_CREAT | O_CLOEXEC | how, DEFFILEMODE);
    check(fd >= 0);
    return memory_checked(fdopen(fd, "w"));
}

static void write_file(const char *name, const void *bytes, size_t size)
{
    FILE *file = create(name, O_TRUNC);
    check(fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static void open_empty_folder(void)
{
    dataset.is_new = mkdir(dataset.path, ACCESSPERMS) == 0;
    check(dataset.is_new || errno == EEXIST);
    dataset.folder = open(dataset.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    check(dataset.folder >= 0);
    DIR *listing = memory_checked(fdopendir(dup(dataset.folder)));
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            exit_failed(dataset.command, "%s is not empty. Name a new or empty folder", dataset.path);
    closedir(listing);
}

/* Fills in the template's @id@ and @task_type@. */
static void write_card(FILE *card, bool quotes_tasks)
{
    char id[ID_SIZE];
    id_new(ID_RUN, id);
    AUTO_FREE char *template = text_new("%.*s", (int)(dataset_card->end - dataset_card->start), dataset_card->start);
    for (char *rest = template, *part; (part = strsep(&rest, "@"));) {
        const char *text = text_equal(part, "task_type") ? (quotes_tasks ? "json" : "string") : part;
        check(fputs(text_equal(part, "id") ? id + strlen("r-") : text, card) >= 0);
    }
    check(fclose(card) == 0);
}

void dataset_begin(Command *command, const char *path, bool quotes_tasks)
{
    dataset.command = command;
    dataset.path = path;
    open_empty_folder();
    /* Of two exports into one folder, only one gets past this. */
    FILE *card = create(CARD, O_EXCL);
    dataset.is_unfinished = true;
    atexit(remove_unfinished);
    on_interruption(remove_unfinished);

    write_card(card, quotes_tasks);
    check(mkdirat(dataset.folder, DATASET_PICTURES, ACCESSPERMS) == 0);
    dataset.rows = create(PARTIAL_ROWS, O_EXCL);
    dataset.episodes = create(EPISODES, O_EXCL);
}

bool dataset_has(const char *name)
{
    return faccessat(dataset.folder, name, F_OK, 0) == 0;
}

void dataset_add_picture(const char *name, const void *bytes, size_t size)
{
    write_file(name, bytes, size);
    dataset.pictures++;
}

void dataset_add_long(const char *name, const char *text)
{
    check(mkdirat(dataset.folder, DATASET_LONG, ACCESSPERMS) == 0 || errno == EEXIST);
    write_file(name, text, strlen(text));
}

/* In ASCII, since some readers of lines also split at U+2028 and its like. */
static void write_line(FILE *file, const json_t *value)
{
    check(json_dumpf(value, file, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)) == 0 &&
          fputc('\n', file) != EOF);
}

void dataset_add_row(const json_t *row)
{
    write_line(dataset.rows, row);
}

void dataset_add_episode(const json_t *episode)
{
    write_line(dataset.episodes, episode);
}

int64_t dataset_finish(void)
{
    static const char blank[] = "P1\n1 1\n0\n";
    if (dataset.pictures == 0)
        write_file(BLANK, blank, strlen(blank));
    check(fclose(dataset.rows) == 0 && fclose(dataset.episodes) == 0 && syncfs(dataset.folder) == 0);
    check(renameat(dataset.folder, PARTIAL_ROWS, dataset.folder, ROWS) == 0);
    dataset.is_unfinished = false;
    return dataset.pictures;
}
