#include "daemon.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <deskd/memory.h>

int socket_listen(const char *path, Error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address.sun_path))
        return error_set(error, ENAMETOOLONG, "the socket's path %s is over %zu bytes. Choose a shorter folder.", path,
                         sizeof(address.sun_path) - 1);
    TEXT_COPY(address.sun_path, path);

    /* The lock on the data folder is held, so a socket here is a dead daemon's. */
    unlink(path);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || chmod(path, 0660) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return error_from_errno(error, "cannot listen on %s", path);
    return take_fd(&fd);
}
