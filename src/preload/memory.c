/* Changes how the guest's RAM is mapped, which no other process can do for QEMU. */
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <deskd/descriptors.h>
#include <deskd/memory.h>
#include <deskd/preload.h>

#include "library.h"

/* From Linux 6.7: the kernel notes a write to a protected page and lets it through, with no handler to wait for. */
#define FEATURE_WRITES_GO_ON (UINT64_C(1) << 15)

static int listener;

/* The descriptor stays open, since closing it ends the tracking. */
static int track(const MemoryRange *range)
{
    static int tracker = -1;
    if (tracker >= 0)
        return 0;
    AUTO_CLOSE int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    struct uffdio_api api = {.api = UFFD_API, .features = FEATURE_WRITES_GO_ON};
    struct uffdio_register wanted = {.range = {range->address, range->size}, .mode = UFFDIO_REGISTER_MODE_WP};
    if (fd < 0 || ioctl(fd, UFFDIO_API, &api) < 0 || ioctl(fd, UFFDIO_REGISTER, &wanted) < 0)
        return -1;
    tracker = take_fd(&fd);
    return 0;
}

static int carry_out(MemoryVerb verb, const MemoryRange *range, int fd)
{
    void *start = (void *)range->address; /* NOLINT(performance-no-int-to-ptr): deskd read it from our map */
    switch (verb) {
    case MEMORY_MAP:
        if (mmap(start, range->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, fd, range->offset) == MAP_FAILED)
            return -1;
        return madvise(start, range->size, MADV_DONTDUMP);
    case MEMORY_TRACK:
        return track(range);
    case MEMORY_TOUCH_TO_READ:
        return madvise(start, range->size, MADV_POPULATE_READ);
    case MEMORY_TOUCH_TO_WRITE:
        return madvise(start, range->size, MADV_POPULATE_WRITE);
    }
    errno = EINVAL;
    return -1;
}

static bool answer(int client)
{
    static MemoryRequest request;
    AUTO_CLOSE int fd = -1;
    if (descriptors_receive(client, &request, sizeof(request), &fd, 1) != sizeof(request))
        return false;
    int code = 0;
    for (uint32_t i = 0; code == 0 && i < request.count && i < MEMORY_RANGES_MAX; i++)
        code = carry_out(request.verb, &request.ranges[i], fd) < 0 ? errno : 0;
    return send(client, &code, sizeof(code), MSG_NOSIGNAL) > 0;
}

static void *serve(void *unused)
{
    prctl(PR_SET_NAME, "deskd-memory");
    for (;;) {
        AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (client < 0 && errno != ECONNABORTED)
            sleep(1);
        while (client >= 0 && answer(client))
            continue;
    }
    return NULL;
}

void serve_memory(void)
{
    static const struct sockaddr_un address = {AF_UNIX, SOCKET_FOLDER "/" MEMORY_SOCKET};
    listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    require(listener >= 0 && bind(listener, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
                listen(listener, 1) == 0,
            "make its socket");
    start_thread(serve);
}
