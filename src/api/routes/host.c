#include "handlers.h"

static json_t *render_capacity(int64_t live, int64_t max)
{
    return json_pack("{sI sI}", "live", (json_int_t)live, "max", (json_int_t)max);
}

void get_health(Request *request)
{
    if (!request_is_valid(request))
        return;
    const HostCaps *caps = supervisor_caps(request->supervisor);
    HostUse use = supervisor_host_use(request->supervisor);
    Refusal problem;
    bool ok = supervisor_is_available(request->supervisor, &problem);
    const Member members[] = {
        {"status", render_text(ok ? "ok" : "degraded")},
        {"problem", ok ? NULL : render_text(problem.message)},
        {"version", render_text(DESKD_VERSION)},
        {"accel", render_text(request->api->parts.hypervisor->accel)},
        {"capacity", render_capacity(use.desktops, caps->max_desktops)},
        {"states", render_capacity(use.states, caps->max_states)},
        {"waiting", json_integer(supervisor_waiting(request->supervisor, NULL))},
    };
    respond_json(request, 200, RENDER_OBJECT(members));
}

void get_host(Request *request)
{
    if (!request_is_valid(request))
        return;
    const ApiParts *parts = &request->api->parts;
    const HostCaps *caps = supervisor_caps(request->supervisor);
    HostUse use = supervisor_host_use(request->supervisor);
    const Member members[] = {
        {"data_dir", render_text(parts->data_dir)},
        {"images_dir", render_text(parts->images_dir)},
        {"accel", render_text(parts->hypervisor->accel)},
        {"accel_setting", render_text(parts->accel_setting)},
        {"max_desktops", json_integer(caps->max_desktops)},
        {"max_states", json_integer(caps->max_states)},
        {"max_fork_copies", json_integer(caps->max_fork_copies)},
        {"max_clean_copies", json_integer(caps->max_clean_copies)},
        {"memory_total_mib", json_integer(use.memory_total_mib)},
        {"memory_available_mib", json_integer(use.memory_available_mib)},
        {"disk_available_mib", json_integer(use.disk_available_mib)},
    };
    respond_json(request, 200, RENDER_OBJECT(members));
}

static void on_reloaded(void *request, const Error *error)
{
    if (error)
        respond_error(request, REFUSAL_CONFLICT, "%s. The old config holds.", error->message);
    else
        get_host(request);
}

void reload_host(Request *request)
{
    const ApiParts *parts = &request->api->parts;
    if (request_is_valid(request))
        parts->reload(parts->reload_context, on_reloaded, request);
}
