#include "memo.h"

#include <pthread.h>

enum {
    ENTRY_COUNT = 256,
    MIN_BYTES = 1 << 20, /* smaller files are read in no time */
};

typedef enum EntryStatus {
    ENTRY_FREE,
    ENTRY_READING,
    ENTRY_KNOWN,
} EntryStatus;

typedef struct Entry {
    EntryStatus status;
    struct stat file;
    char checksum[CHECKSUM_SIZE];
    uint64_t used_at;
} Entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t stored = PTHREAD_COND_INITIALIZER;
static Entry entries[ENTRY_COUNT];
static uint64_t uses;

static Entry *find(const struct stat *file)
{
    for (Entry *entry = entries; entry < entries + ENTRY_COUNT; entry++)
        if (entry->status != ENTRY_FREE && entry->file.st_dev == file->st_dev && entry->file.st_ino == file->st_ino &&
            entry->file.st_size == file->st_size && entry->file.st_mtim.tv_sec == file->st_mtim.tv_sec &&
            entry->file.st_mtim.tv_nsec == file->st_mtim.tv_nsec)
            return entry;
    return NULL;
}

static void reserve(const struct stat *file)
{
    Entry *oldest = NULL;
    for (Entry *entry = entries; entry < entries + ENTRY_COUNT; entry++)
        if (entry->status != ENTRY_READING && (!oldest || entry->used_at < oldest->used_at))
            oldest = entry;
    if (oldest)
        *oldest = (Entry){.status = ENTRY_READING, .file = *file, .used_at = ++uses};
}

bool memo_recall(const struct stat *file, char checksum[CHECKSUM_SIZE])
{
    if (file->st_size < MIN_BYTES)
        return false;
    pthread_mutex_lock(&lock);
    Entry *entry;
    while ((entry = find(file)) && entry->status == ENTRY_READING)
        pthread_cond_wait(&stored, &lock);
    if (entry) {
        entry->used_at = ++uses;
        text_format(checksum, CHECKSUM_SIZE, "%s", entry->checksum);
    } else {
        reserve(file);
    }
    pthread_mutex_unlock(&lock);
    return entry != NULL;
}

void memo_store(const struct stat *file, const char *checksum)
{
    pthread_mutex_lock(&lock);
    Entry *entry = find(file);
    if (entry) {
        entry->status = checksum ? ENTRY_KNOWN : ENTRY_FREE;
        TEXT_COPY(entry->checksum, checksum ? checksum : "");
    }
    pthread_cond_broadcast(&stored);
    pthread_mutex_unlock(&lock);
}
