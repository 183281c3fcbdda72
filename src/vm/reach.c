#include "reach.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/text.h>

typedef struct Visit {
    const char *const *folders;
    const Accounts *accounts;
    bool barred;
    ReachStep step;
    void *context;
    Error *error;
    int result;
} Visit;

size_t reach_find_barrier(const char *folder, gid_t group)
{
    for (const char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *ancestor = text_new("%.*s", (int)(slash - folder), folder);
        struct stat status;
        if (stat(ancestor, &status) == 0 && !(status.st_mode & (status.st_gid == group ? S_IXGRP : S_IXOTH)))
            return (size_t)(slash - folder);
    }
    return 0;
}

static int cover_barrier(const char *folder, gid_t group)
{
    size_t length = reach_find_barrier(folder, group);
    AUTO_FREE char *barrier = text_new("%.*s", (int)length, folder);
    return length == 0 ? 0 : mount("deskd", barrier, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0711,size=64k");
}

/* Puts the folder `fd` back at its path, if a cover hides it. */
static int bind_back(int fd, const char *folder)
{
    if (access(folder, F_OK) == 0)
        return 0;
    for (const char *end = folder; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = text_new("%.*s", (int)(end - folder), folder);
        if (mkdir(part, 0711) < 0 && errno != EEXIST)
            return -1;
    }
    char source[NAME_SIZE];
    return mount(TEXT_FORMAT(source, "/proc/self/fd/%d", fd), folder, NULL, MS_BIND | MS_REC, NULL);
}

/* libvirt probes QEMU with enough privilege to use KVM, notes that QEMU's user could not, takes the result for stale,
 * and so probes again, for seconds, several times in each start. On a "nodev" mount the probe cannot use it either. */
static int disable_kvm(void)
{
    if (mount(KVM_DEVICE, KVM_DEVICE, NULL, MS_BIND, NULL) < 0)
        return -1;
    return mount(NULL, KVM_DEVICE, NULL, MS_BIND | MS_REMOUNT | MS_NODEV, NULL);
}

static int enter_namespace(const Visit *visit)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return error_from_errno(visit->error, "cannot make a mount namespace");

    if (visit->accounts->kvm_closed && disable_kvm() < 0)
        return error_from_errno(visit->error, "cannot mount over " KVM_DEVICE);

    /* Unsharing gave this thread a umask of its own. */
    mode_t mask = umask(0);
    int fds[REACH_MAX_FOLDERS];
    size_t count = 0;
    for (; count < REACH_MAX_FOLDERS && visit->folders[count]; count++)
        fds[count] = open(visit->folders[count], O_PATH | O_DIRECTORY | O_CLOEXEC);
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++)
        if (cover_barrier(visit->folders[i], visit->accounts->group) < 0)
            result = error_from_errno(visit->error, "cannot mount a tmpfs above %s", visit->folders[i]);
    for (size_t i = 0; i < count; i++) {
        AUTO_CLOSE int fd = fds[i];
        if (result == 0 && bind_back(fd, visit->folders[i]) < 0)
            result = error_from_errno(visit->error, "cannot bind %s", visit->folders[i]);
    }
    umask(mask);
    return result;
}

static void *run_in_namespace(void *argument)
{
    Visit *visit = argument;
    Error *error = visit->error;
    /* Without a barrier, going on is only slow. */
    if (enter_namespace(visit) < 0 && visit->barred)
        visit->result = error_set(error, error->code,
                                  "QEMU's user cannot enter the folders above its files, and %s. "
                                  "Move them to a place such as /var/tmp",
                                  error->message);
    else
        visit->result = visit->step(visit->context, error);
    return NULL;
}

int reach_run(const char *const *folders, const Accounts *accounts, ReachStep step, void *context, Error *error)
{
    bool barred = false;
    for (size_t i = 0; folders[i]; i++)
        barred = barred || reach_find_barrier(folders[i], accounts->group) > 0;
    if (!accounts->separate || !(barred || accounts->kvm_closed))
        return step(context, error);

    Visit visit = {
        .folders = folders, .accounts = accounts, .barred = barred, .step = step, .context = context, .error = error};
    pthread_t thread;
    int code = pthread_create(&thread, NULL, run_in_namespace, &visit);
    if (code != 0)
        return error_set(error, code, "cannot start a thread: %s", strerror(code));
    pthread_join(thread, NULL);
    return visit.result;
}
