/* What systemd hears from deskd. All of it does nothing when deskd was started some other way. */
#include "daemon.h"

#include <inttypes.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

void service_report(Service *service, const Supervisor *supervisor)
{
    int64_t live[] = {[KIND_DESKTOP] = 0, [KIND_STATE] = 0};
    FOR_EACH_LIVE (resource, supervisor)
        live[resource_record(resource)->kind]++;
    const HostCaps *caps = supervisor_caps(supervisor);
    Refusal problem;
    bool ok = supervisor_is_available(supervisor, &problem);

    char status[sizeof(service->status)];
    TEXT_FORMAT(status, "%" PRId64 "/%" PRId64 " desktops, %" PRId64 "/%" PRId64 " states%s%s", live[KIND_DESKTOP],
                caps->max_desktops, live[KIND_STATE], caps->max_states, ok ? "" : "; ", ok ? "" : problem.message);
    if (!text_equal(status, service->status))
        sd_notifyf(false, "STATUS=%s", TEXT_COPY(service->status, status));
}

void service_open(Service *service, sd_event *event)
{
    *service = (Service){.is_watched = getenv("NOTIFY_SOCKET") != NULL};
    sd_event_set_watchdog(event, true);
    sd_notify(false, "READY=1");
}

int service_take_socket(void)
{
    return sd_listen_fds(true) > 0 ? SD_LISTEN_FDS_START : -1;
}
