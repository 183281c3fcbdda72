#include "program.h"

#include <dirent.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "loop.h"

enum {
    LISTENERS_MAX = 64,
    GENERATIONS_MAX = 64,
};

static Processes processes;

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
            if (known->inode == listener->inode && (known->owner < 0 || processes_find(&processes, known->owner)))
                listener->owner = known->owner;
        if (listener->is_in_use && listener->owner == 0)
            listener->owner = find_owner(listener->inode);
        if (listener->is_in_use && listener->owner > 0)
            program_add_root(program, listener->owner);
    }
    before = now;
}

void program_clear(Program *program)
{
    free(program->members);
    *program = (Program){0};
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
    const Task *other = processes_find(&processes, pid);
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
    const Task *ancestor = task;
    for (int i = 0; ancestor && i < GENERATIONS_MAX; i++, ancestor = processes_find(&processes, ancestor->parent))
        if (is_root(program, ancestor->pid) || was_launched(program, ancestor))
            return !is_background_job(task) || task->group == ancestor->group;
    return task->pid == program->window_manager;
}

/* Finds its processes afresh, and returns whether any is new. */
static bool program_survey(Program *program)
{
    processes_refresh(&processes);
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
