#include "processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    FIELD_PARENT = 4,
    FIELD_GROUP = 5,
    FIELD_SESSION = 6,
    FIELD_FOREGROUND_GROUP = 8,
    FIELD_FLAGS = 9,
    FIELD_STARTED_AT = 22,
};

enum {
    KERNEL_THREAD_FLAG = 0x00200000,
    STAT_SIZE = 512,
};

static bool read_text(int folder, const char *path, char *text, size_t size)
{
    AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* Returns the text from the state's letter on, or NULL if `entry` is no process or thread. */
static char *read_stat(DIR *folder, const struct dirent *entry, char text[STAT_SIZE])
{
    char path[NAME_SIZE];
    if (!read_text(dirfd(folder), TEXT_FORMAT(path, "%s/stat", entry->d_name), text, STAT_SIZE))
        return NULL;
    char *end_of_name = strrchr(text, ')');
    return end_of_name ? end_of_name + 2 : NULL;
}

static bool read_task(DIR *folder, const struct dirent *entry, Task *task)
{
    char text[STAT_SIZE];
    char *cursor = read_stat(folder, entry, text);
    if (!cursor++)
        return false;
    long long fields[FIELD_STARTED_AT + 1];
    for (int field = FIELD_PARENT; field <= FIELD_STARTED_AT; field++)
        fields[field] = strtoll(cursor, &cursor, 10);
    task->parent = (pid_t)fields[FIELD_PARENT];
    task->group = (pid_t)fields[FIELD_GROUP];
    task->session = (pid_t)fields[FIELD_SESSION];
    task->foreground_group = (pid_t)fields[FIELD_FOREGROUND_GROUP];
    task->started_at_ms = fields[FIELD_STARTED_AT] * TICK_MS;
    task->is_kernel = fields[FIELD_FLAGS] & KERNEL_THREAD_FLAG;
    return true;
}

/* 0 for an entry that is not a process or a thread. */
static pid_t pid_of(const struct dirent *entry)
{
    return (pid_t)strtol(entry->d_name, NULL, 10);
}

void processes_refresh(Processes *processes)
{
    Processes fresh = {0};
    DIR *folder = opendir("/proc");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        /* Most are the kernel's threads, which need not be read again. */
        const Task *known = processes_find(processes, pid_of(entry));
        Task task = {.pid = pid_of(entry), .is_kernel = known && known->is_kernel};
        if (task.pid == 0 || !(task.is_kernel || read_task(folder, entry, &task)))
            continue;
        fresh.items = memory_grow(fresh.items, fresh.count, sizeof(Task));
        fresh.items[fresh.count++] = task;
    }
    if (folder)
        closedir(folder);
    free(processes->items);
    *processes = fresh;
}

static int compare_pids(const void *a, const void *b)
{
    return ((const Task *)a)->pid - ((const Task *)b)->pid;
}

const Task *processes_find(const Processes *processes, pid_t pid)
{
    return processes->count
               ? bsearch(&(Task){.pid = pid}, processes->items, processes->count, sizeof(Task), compare_pids)
               : NULL;
}

/* A busy host leaves a virtual processor waiting. A thread that was woken on it, or whose timer is due there, does not
 * count as running until that processor has had its turn. */
static void visit_every_processor(void)
{
    cpu_set_t home;
    sched_getaffinity(0, sizeof(home), &home);
    static int count;
    if (count == 0)
        count = (int)sysconf(_SC_NPROCESSORS_CONF);
    for (int processor = 1; processor < count; processor++) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(processor, &one);
        sched_setaffinity(0, sizeof(one), &one);
    }
    sched_setaffinity(0, sizeof(home), &home);
}

bool processes_are_active(void)
{
    static char text[32 * 1024];
    visit_every_processor();
    read_text(AT_FDCWD, "/proc/stat", text, sizeof(text));
    return !strstr(text, "\nprocs_running 1\nprocs_blocked 0\n");
}

bool process_is_active(pid_t pid)
{
    char text[STAT_SIZE];
    DIR *folder = opendir(TEXT_FORMAT(text, "/proc/%d/task", pid));
    if (!folder)
        return false;
    bool is_active = false;
    for (const struct dirent *entry; !is_active && (entry = readdir(folder));) {
        const char *state = pid_of(entry) ? read_stat(folder, entry, text) : NULL;
        is_active = state && (*state == 'R' || *state == 'D');
    }
    closedir(folder);
    return is_active;
}

int64_t process_cpu_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        return -1;
    return used.tv_sec * SECOND_MS * 1000000 + used.tv_nsec;
}

bool process_sleeps_briefly(pid_t pid, int64_t ms)
{
    char path[NAME_SIZE];
    char text[STAT_SIZE];
    char *cursor = text;
    read_text(AT_FDCWD, TEXT_FORMAT(path, "/proc/%d/syscall", pid), text, sizeof(text));
    if (strtol(cursor, &cursor, 10) != SYS_clock_nanosleep)
        return false;
    clockid_t clock = (clockid_t)strtoull(cursor, &cursor, 16);
    bool is_absolute = strtoull(cursor, &cursor, 16) & TIMER_ABSTIME;
    struct timespec until;
    struct timespec now = {0};
    const struct iovec theirs = {(void *)strtoull(cursor, NULL, 16), sizeof(until)}; /* NOLINT */
    if (process_vm_readv(pid, &(struct iovec){&until, sizeof(until)}, 1, &theirs, 1, 0) != sizeof(until) ||
        (is_absolute && clock_gettime(clock, &now) < 0))
        return false;
    return until.tv_sec <= now.tv_sec + ms / SECOND_MS;
}
