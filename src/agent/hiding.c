#include "hiding.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>

#include <deskd/memory.h>

#include "command.h"

#define BUS_POLICY_PATH "/etc/dbus-1/system.d/deskd-checkers.conf"
#define DENY(member) "<deny send_destination='org.freedesktop.systemd1' send_interface='*' send_member='" member "'/>"

int check_silence_systemd(Error *error)
{
    static const char policy[] = "<busconfig><policy context='mandatory'>" DENY("GetUnitProcesses")
        DENY("GetProcesses") "</policy></busconfig>\n";
    if (access("/run/dbus/system_bus_socket", F_OK) < 0 || access(BUS_POLICY_PATH, F_OK) == 0)
        return 0;
    AUTO_CLOSE int fd = open(BUS_POLICY_PATH, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || write(fd, policy, strlen(policy)) != (ssize_t)strlen(policy)) {
        error_set(error, EIO, "cannot write " BUS_POLICY_PATH ": %s", strerror(errno));
        unlink(BUS_POLICY_PATH);
        return -EIO;
    }
    COMMAND_RUN("busctl", "--timeout=30", "call", "org.freedesktop.DBus", "/", "org.freedesktop.DBus", "ReloadConfig");
    return 0;
}

int hide_processes(Error *error)
{
    if (mount(NULL, "/proc", NULL, MS_REMOUNT | MS_NOSUID | MS_NODEV | MS_NOEXEC, "hidepid=invisible") < 0)
        return error_set(error, EIO, "cannot hide the checker from other processes: %s", strerror(errno));
    return check_silence_systemd(error);
}
