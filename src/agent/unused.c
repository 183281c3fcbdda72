/* What the static libdbus refers to for the sake of servers, TCP and cookies. The agent uses none of those, and the
 * real functions would load the guest's own libraries. */
#include <errno.h>
#include <grp.h>
#include <netdb.h>
#include <pwd.h>
#include <stddef.h>

/* NOLINTBEGIN */
int sd_listen_fds(int unset_environment);
int sd_is_socket(int fd, int family, int type, int listening);

int sd_listen_fds(int unset_environment)
{
    return 0;
}

int sd_is_socket(int fd, int family, int type, int listening)
{
    return 0;
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **found)
{
    return EAI_FAIL;
}

void freeaddrinfo(struct addrinfo *found)
{
}

/* glob brings the C library's own in, so the linker is told to put these in their place. */
int __wrap_getpwnam_r(const char *name, struct passwd *entry, char *buffer, size_t size, struct passwd **found);
int __wrap_getpwuid_r(uid_t uid, struct passwd *entry, char *buffer, size_t size, struct passwd **found);

int __wrap_getpwnam_r(const char *name, struct passwd *entry, char *buffer, size_t size, struct passwd **found)
{
    *found = NULL;
    return ENOSYS;
}

int __wrap_getpwuid_r(uid_t uid, struct passwd *entry, char *buffer, size_t size, struct passwd **found)
{
    *found = NULL;
    return ENOSYS;
}

int getgrouplist(const char *user, gid_t group, gid_t *groups, int *count)
{
    return *count = 0;
}
/* NOLINTEND */
