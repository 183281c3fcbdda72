/* Desktops' networks. */
#include "internal.h"

ConnectionRecord *supervisor_connections(const Supervisor *supervisor, const Lease *desktop, size_t *count)
{
    return supervisor->hypervisor->connections(supervisor->hypervisor, desktop->record.desktop.machine, count);
}
