/* What /proc says about the guest's processes. Reading it is slow in an emulated guest, so each call reads little. */
#include "program.h"

#include <dirent.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

#include "loop.h"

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
    LISTENERS_MAX = 64,
    GENERATIONS_MAX = 64,
    STEADY_AFTER_MS = 10000, /* a program picks its group and session as it starts */
};

typedef struct Task {
    pid_t pid;
    pid_t parent;
    pid_t group;
    pid_t session;
    pid_t foreground_group; /* of its terminal; -1 without one */
    int64_t started_at_ms;  /* on CLOCK_BOOTTIME, rounded down to 10 ms */
    bool is_kernel;
    ino_t inode;    /* of its folder, which a later process with this pid does not have */
    bool is_steady; /* nothing here is expected to change, unless its parent ends */
} Task;

/* By pid, as of the last processes_refresh. */
static struct Processes {
    Task *items;
    size_t count;
} processes;

bool read_text(int folder, const char *path, char *text, size_t size)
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
    task->is_steady = task->is_kernel ||
                      (task->foreground_group < 0 && clock_ms(CLOCK_BOOTTIME) - task->started_at_ms > STEADY_AFTER_MS);
    return true;
}

/* 0 for an entry that is not a process or a thread. */
static pid_t pid_of(const struct dirent *entry)
{
    return (pid_t)strtol(entry->d_name, NULL, 10);
}

static int compare_pids(const void *a, const void *b)
{
    return ((const Task *)a)->pid - ((const Task *)b)->pid;
}

/* NULL if it is not there. */
static const Task *find_among(const struct Processes *all, pid_t pid)
{
    return all->count ? bsearch(&(Task){.pid = pid}, all->items, all->count, sizeof(Task), compare_pids) : NULL;
}

static const Task *processes_find(pid_t pid)
{
    return find_among(&processes, pid);
}

static void processes_refresh(void)
{
    struct Processes fresh = {0};
    DIR *folder = opendir("/proc");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const Task *known = processes_find(pid_of(entry));
        Task task = {.pid = pid_of(entry), .inode = entry->d_ino};
        if (known && known->is_steady && known->inode == task.inode &&
            (known->parent == 0 || find_among(&fresh, known->parent)))
            task = *known;
        else if (task.pid == 0 || !read_task(folder, entry, &task))
            continue;
        fresh.items = memory_grow(fresh.items, fresh.count, sizeof(Task));
        fresh.items[fresh.count++] = task;
    }
    if (folder)
        closedir(folder);
    free(processes.items);
    processes = fresh;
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

/* Whether any thread but the caller's wants a processor or waits for the disk. */
static bool processes_are_active(void)
{
    static char text[32 * 1024];
    visit_every_processor();
    read_text(AT_FDCWD, "/proc/stat", text, sizeof(text));
    return !strstr(text, "\nprocs_running 1\nprocs_blocked 0\n");
}

/* The same of one process's threads. */
static bool process_is_active(pid_t pid)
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

/* The processor time of all its threads, or -1 if it has gone. */
static int64_t process_cpu_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        return -1;
    return used.tv_sec * SECOND_MS * 1000000 + used.tv_nsec;
}

/* Whether it is in a timed sleep of at most `ms`, and so will go on by itself. */
static bool process_sleeps_briefly(pid_t pid, int64_t ms)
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

typedef struct Listener {
    unsigned port;
    unsigned long inode;
    bool is_in_use;
    pid_t owner; /* 0 until it has been looked for, and -1 if it was not found */
} Listener;

typedef struct Listeners {
    Listener items[LISTENERS_MAX];
    size_t count;
} Listeners;

/* The table lists listening sockets first. A connection that is not accepted yet is there too, on the server's port. */
static void read_table(const char *path, Listeners *listeners)
{
    FILE *table = fopen(path, "re");
    if (!table)
        return;
    for (char line[256]; fgets(line, sizeof(line), table);) {
        Listener socket = {0};
        unsigned state = 0;
        /* NOLINTNEXTLINE(cert-err34-c) */
        if (sscanf(line, "%*s %*[^:]:%x %*s %x %*s %*s %*s %*s %*s %lu", &socket.port, &state, &socket.inode) != 3)
            continue;
        if (state == TCP_LISTEN && listeners->count < LISTENERS_MAX)
            listeners->items[listeners->count++] = socket;
        for (size_t i = 0; state == TCP_ESTABLISHED && i < listeners->count; i++)
            listeners->items[i].is_in_use |= listeners->items[i].port == socket.port;
    }
    fclose(table);
}

static bool holds(pid_t pid, const char *wanted)
{
    char text[NAME_SIZE];
    DIR *folder = opendir(TEXT_FORMAT(text, "/proc/%d/fd", pid));
    if (!folder)
        return false;
    bool is_held = false;
    for (const struct dirent *entry; !is_held && (entry = readdir(folder));) {
        ssize_t length = readlinkat(dirfd(folder), entry->d_name, text, sizeof(text) - 1);
        text[MAX(length, 0)] = '\0';
        is_held = text_equal(text, wanted);
    }
    closedir(folder);
    return is_held;
}

/* Not the first process, which holds sockets for others, and from which everything descends. */
static pid_t find_owner(unsigned long inode)
{
    char wanted[NAME_SIZE];
    TEXT_FORMAT(wanted, "socket:[%lu]", inode);
    for (const Task *task = processes.items; task < processes.items + processes.count; task++)
        if (task->pid > 1 && !task->is_kernel && holds(task->pid, wanted))
            return task->pid;
    return -1;
}

/* Adds each process that listens on a TCP port to which something is connected. A browser that waits for
 * one of those is idle, but its page is not finished. */
static void add_servers(Program *program)
{
    /* Finding an owner reads every process's descriptors, so owners are remembered. */
    static Listeners before;
    Listeners now = {0};
    read_table("/proc/net/tcp", &now);
    read_table("/proc/net/tcp6", &now);
    for (Listener *listener = now.items; listener < now.items + now.count; listener++) {
        for (const Listener *known = before.items; known < before.items + before.count; known++)
            if (known->inode == listener->inode && (known->owner < 0 || processes_find(known->owner)))
                listener->owner = known->owner;
        if (listener->is_in_use && listener->owner == 0)
            listener->owner = find_owner(listener->inode);
        if (listener->is_in_use && listener->owner > 0)
            program_add_root(program, listener->owner);
    }
    before = now;
}

static bool is_root(const Program *program, pid_t pid)
{
    for (size_t i = 0; i < program->root_count; i++)
        if (program->roots[i] == pid)
            return true;
    return false;
}

bool program_add_root(Program *program, pid_t pid)
{
    if (pid <= 0 || pid == program->window_manager || is_root(program, pid) || program->root_count == PROGRAM_ROOTS_MAX)
        return false;
    program->roots[program->root_count++] = pid;
    return true;
}

static bool shares_session(const Task *task, pid_t pid)
{
    const Task *other = processes_find(pid);
    return other && other->session == task->session;
}

/* A launcher forks twice, so what it starts is the first process's child and only the session tells whose it is. */
static bool was_launched(const Program *program, const Task *task)
{
    if (task->parent != 1 || task->started_at_ms < program->input_at_ms)
        return false;
    for (size_t i = 0; i < program->root_count; i++)
        if (shares_session(task, program->roots[i]))
            return true;
    return shares_session(task, program->window_manager);
}

static bool is_background_job(const Task *task)
{
    return task->foreground_group > 0 && task->group != task->foreground_group && task->pid != task->session;
}

static bool belongs(const Program *program, const Task *task)
{
    bool is_window_manager = task->pid == program->window_manager;
    const Task *ancestor = task;
    for (int i = 0; ancestor && i < GENERATIONS_MAX; i++, ancestor = processes_find(ancestor->parent))
        if (is_root(program, ancestor->pid) || was_launched(program, ancestor))
            return !is_background_job(task) || task->group == ancestor->group;
    return is_window_manager;
}

/* Finds its processes afresh, and returns whether any is new. */
static bool program_survey(Program *program)
{
    processes_refresh();
    add_servers(program);

    AUTO_FREE Member *before = program->members;
    size_t count_before = program->member_count;
    size_t at = 0;
    bool has_grown = false;
    program->members = NULL;
    program->member_count = 0;
    for (const Task *task = processes.items; task < processes.items + processes.count; task++) {
        if (task->is_kernel || !belongs(program, task))
            continue;
        while (at < count_before && before[at].pid < task->pid)
            at++;
        bool is_known = at < count_before && before[at].pid == task->pid;
        has_grown |= !is_known;
        program->members = memory_grow(program->members, program->member_count, sizeof(Member));
        program->members[program->member_count++] = (Member){
            .pid = task->pid,
            .cpu_ns = is_known ? before[at].cpu_ns : process_cpu_ns(task->pid),
            .has_terminal = task->foreground_group > 0,
            .is_in_foreground = task->group == task->foreground_group,
        };
    }
    return has_grown;
}

/* The processor time that they have used since the last call. */
static int64_t program_take_cpu_ns(Program *program)
{
    int64_t used_ns = 0;
    for (Member *member = program->members; member < program->members + program->member_count; member++) {
        int64_t cpu_ns = process_cpu_ns(member->pid);
        used_ns += cpu_ns > member->cpu_ns ? cpu_ns - member->cpu_ns : 0;
        member->cpu_ns = cpu_ns;
    }
    return used_ns;
}

/* Whether one of them, or the display server, wants a processor or waits for the disk; or a job in a terminal sleeps
 * for no longer than `sleep_ms`.
 *
 * A shell's job goes on between these questions, so their order matters. A sleeper that wakes after the first is active
 * at the second, or has used the processor by the third; so has one that lies down in between. */
static bool program_is_working(const Program *program, int64_t sleep_ms)
{
    const Member *end = program->members + program->member_count;
    for (const Member *member = program->members; member < end; member++)
        if (member->is_in_foreground && process_sleeps_briefly(member->pid, sleep_ms))
            return true;
    bool may_be_active = processes_are_active();
    for (const Member *member = program->members; member < end; member++)
        if (may_be_active && process_is_active(member->pid))
            return true;
    for (const Member *member = program->members; member < end; member++)
        if (member->has_terminal && process_cpu_ns(member->pid) != member->cpu_ns)
            return true;
    return may_be_active && process_is_active(program->display_server);
}

enum {
    /* An idle program still has timers. */
    IDLE_PERCENT = 15,
    SURVEY_EVERY_MS = 500,
};

void rest_disturb(Rest *rest)
{
    rest->sample_count = 0;
    rest->is_reached = false;
}

static void survey(Rest *rest)
{
    if (program_survey(&rest->program))
        rest_disturb(rest);
    rest->surveyed_at_ms = loop_now_ms();
}

static Sample measure(Rest *rest)
{
    rest->cpu_ns += program_take_cpu_ns(&rest->program);
    return (Sample){loop_now_ms(), rest->cpu_ns};
}

static bool was_idle_until(const Rest *rest, Sample now)
{
    const Sample *first = &rest->samples[0];
    return rest->sample_count > REST_SAMPLES &&
           now.cpu_ns - first->cpu_ns <= (now.at_ms - first->at_ms) * 1000000 * IDLE_PERCENT / 100;
}

void rest_sample(Rest *rest)
{
    if (loop_now_ms() - rest->surveyed_at_ms >= SURVEY_EVERY_MS)
        survey(rest);
    if (rest->sample_count > REST_SAMPLES)
        memmove(rest->samples, rest->samples + 1, --rest->sample_count * sizeof(Sample));
    Sample now = rest->samples[rest->sample_count++] = measure(rest);
    if (!was_idle_until(rest, now))
        return;

    /* Looking at every thread takes a while, in which one that was passed over may have woken. */
    survey(rest);
    rest->is_reached = rest->sample_count > 0 && !program_is_working(&rest->program, rest->limit_ms) &&
                       was_idle_until(rest, (Sample){now.at_ms, measure(rest).cpu_ns});
}
