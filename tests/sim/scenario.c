#include "scenario.h"

void begin_at(const char *date)
{
    char before[TIMESTAMP_SIZE];
    world_open(1, timestamp_format(date_ms(date) - 10, before));
    const char *const names[] = {"a", "b"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        WorkspaceRecord record = workspace_record_new(names[i], date_ms(date));
        send_workspace(&record, NULL);
    }
    world_pass_until(date);
}

Caller in(const char *workspace)
{
    return (Caller){.workspace = supervisor_find_workspace(world.supervisor, workspace)};
}

void set_limit(const char *workspace, LimitId id, int64_t value)
{
    WorkspaceRecord record = *workspace_record(in(workspace).workspace);
    record.limits.value[id] = value;
    send_workspace(&record, NULL);
    check_step();
}

void set_slots(int64_t count)
{
    world.caps.max_desktops = count;
    supervisor_set_caps(world.supervisor, &world.caps);
}

int64_t used(LimitId id)
{
    Caller caller = in(DEFAULT_WORKSPACE);
    supervisor_catch_up(world.supervisor);
    return supervisor_admission_facts(world.supervisor, &caller).workspace.used[id];
}

StartRequest start_of(StartRequest request)
{
    if (!request.caller.workspace)
        request.caller = in(DEFAULT_WORKSPACE);
    if (!*request.image)
        TEXT_COPY(request.image, "default");
    TEXT_COPY(request.labels, request.close_parent ? HEIR_LABELS : "{}");
    request.count = request.count ? request.count : 1;
    request.idle_timeout = DAY_MS / SECOND_MS;
    return request;
}

Call *start_with(StartRequest request)
{
    Call *call = send_start(&request);
    check_step();
    return call;
}

const Call *answered(const Call *call)
{
    for (int ms = 0; !call->is_answered && ms < MINUTE_MS; ms++)
        world_pass(1);
    cr_assert(call->is_answered);
    return call;
}

Lease *made(const Call *call)
{
    cr_assert_eq(answered(call)->refusal.code, REFUSAL_NONE, "%s", call->refusal.message);
    return supervisor_find_lease(world.supervisor, call->first);
}

const Excess *refused_by(const Call *call, const char *limit)
{
    const Excess *excess = &answered(call)->refusal.excess;
    cr_assert_str_eq(excess->limit ? excess->limit : "nothing", limit);
    return excess;
}

void restart(void)
{
    world_stop();
    world_start();
}
