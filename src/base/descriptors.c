#include <deskd/descriptors.h>

#include <string.h>
#include <sys/socket.h>

typedef union Control {
    char bytes[CMSG_SPACE(DESCRIPTORS_MAX * sizeof(int))];
    struct cmsghdr header;
} Control;

ssize_t descriptors_send(int socket, const void *bytes, size_t size, const int *fds, size_t count)
{
    Control control = {0};
    control.header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(control.bytes + CMSG_LEN(0), fds, count * sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t descriptors_receive(int socket, void *bytes, size_t size, int *fds, size_t count)
{
    /* With room for no more than `count`, the kernel closes any others. */
    Control control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(count * sizeof(int))};
    ssize_t received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    memset(fds, -1, count * sizeof(int));
    if (received >= 0 && control.header.cmsg_level == SOL_SOCKET && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, control.bytes + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
    return received;
}
