/* Who may connect to QEMU. Where QEMUs share a uid, one could connect to another's socket before deskd has taken it. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "library.h"

static uid_t trusted_uid;

void trust_owner_of(int fd)
{
    struct stat file;
    require(fstat(fd, &file) == 0, "learn deskd's user");
    trusted_uid = file.st_uid;
}

/* It replaces the function of glibc. */
__attribute__((visibility("default"))) int accept_trusted(int listener, void *address, socklen_t *size,
                                                          int flags) __asm__("accept4");

int accept_trusted(int listener, void *address, socklen_t *size, int flags)
{
    int fd = (int)syscall(SYS_accept4, listener, address, size, flags);
    struct ucred peer;
    if (fd < 0 || (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
                   (peer.uid == 0 || peer.uid == trusted_uid)))
        return fd;
    close(fd);
    errno = ECONNABORTED;
    return -1;
}
