#include "program.h"

#include <deskd/memory.h>

#include "servers.h"

enum {
    GENERATIONS_MAX = 64
};

static Processes processes;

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

static void add_server(void *program, pid_t pid)
{
    program_add_root(program, pid);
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

bool program_survey(Program *program)
{
    processes_refresh(&processes);
    servers_in_use(&processes, add_server, program);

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

int64_t program_take_cpu_ns(Program *program)
{
    int64_t used_ns = 0;
    for (Member *member = program->members; member < program->members + program->member_count; member++) {
        int64_t cpu_ns = process_cpu_ns(member->pid);
        used_ns += cpu_ns > member->cpu_ns ? cpu_ns - member->cpu_ns : 0;
        member->cpu_ns = cpu_ns;
    }
    return used_ns;
}

/* A shell's job goes on between these questions, so their order matters. A sleeper that wakes after the first is active
 * at the second, or has used the processor by the third; so has one that lies down in between. */
bool program_is_working(const Program *program, int64_t sleep_ms)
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
