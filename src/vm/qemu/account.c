#include "account.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pthread.h>
#include <pwd.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <xxhash.h>

#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/text.h>

#include "vm/files/files.h"

/* Above the ranges that login.defs and systemd hand out, and so wide that daemons need not agree on who has which. */
enum {
    FIRST_UID = 0x70000000,
    UID_COUNT = 0x0ff00000,
    MAX_GROUPS = 64,
    MAX_FOLDERS = 4,
};

/* Whether a process can become `uid` with the first of `groups` as its own, and then open `device` unless that is NULL.
 * A container may map too few uids. */
static bool user_works(uid_t uid, const gid_t *groups, int group_count, const char *device)
{
    pid_t child = fork();
    if (child == 0) {
        bool works = setgroups((size_t)group_count, groups) == 0 && setgid(groups[0]) == 0 && setuid(uid) == 0 &&
                     (!device || access(device, R_OK | W_OK) == 0);
        _exit(works ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* libvirt gives QEMU's user its login group as well, which on Debian is kvm. */
static bool kvm_is_closed(const Accounts *accounts, gid_t login_group)
{
    gid_t groups[1 + MAX_GROUPS] = {accounts->group};
    int count = MAX_GROUPS;
    return access(KVM_DEVICE, F_OK) == 0 && getgrouplist(QEMU_ACCOUNT, login_group, groups + 1, &count) > 0 &&
           !user_works(accounts->shared_uid, groups, 1 + count, KVM_DEVICE);
}

int accounts_detect(bool embedded, bool kvm, Accounts *accounts, Error *error)
{
    *accounts = (Accounts){.shared_uid = geteuid(), .group = getegid()};
    if (embedded && geteuid() != 0)
        return 0;

    const struct passwd *user = getpwnam(QEMU_ACCOUNT);
    const struct group *group = getgrnam(QEMU_ACCOUNT);
    if (!user || !group)
        return error_set(error, ENOENT, "QEMU's user " QEMU_ACCOUNT " does not exist. Install libvirt-daemon-system");
    *accounts = (Accounts){.separate = true, .shared_uid = user->pw_uid, .group = group->gr_gid};
    accounts->per_machine = user_works(FIRST_UID, &accounts->group, 1, kvm ? KVM_DEVICE : NULL);
    accounts->kvm_closed = embedded && kvm_is_closed(accounts, user->pw_gid);
    if (kvm && accounts->kvm_closed)
        return error_set(error, EACCES,
                         "QEMU's user " QEMU_ACCOUNT " may not open " KVM_DEVICE
                         ". Give it the group kvm and mode 0660, or set accel to tcg");
    if (!accounts->per_machine && !embedded)
        log_message(LOG_WARNING,
                    "every QEMU will run as " QEMU_ACCOUNT ", so only AppArmor keeps them apart. For a "
                    "user each, deskd needs CAP_SETUID and CAP_SETGID, and the group " QEMU_ACCOUNT " needs /dev/kvm");
    return 0;
}

uid_t accounts_machine_uid(const Accounts *accounts, const char *machine)
{
    if (!accounts->per_machine)
        return accounts->shared_uid;
    return FIRST_UID + (uid_t)(XXH3_64bits(machine, strlen(machine)) % UID_COUNT);
}

int accounts_make_folder(const Accounts *accounts, const char *folder, uid_t user, Error *error)
{
    const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } acl = {
        {POSIX_ACL_XATTR_VERSION},
        {
            {.e_tag = ACL_USER_OBJ, .e_perm = ACL_READ | ACL_WRITE | ACL_EXECUTE},
            {.e_tag = ACL_USER, .e_perm = ACL_EXECUTE, .e_id = user},
            {.e_tag = ACL_GROUP_OBJ},
            {.e_tag = ACL_MASK, .e_perm = ACL_EXECUTE},
            {.e_tag = ACL_OTHER},
        },
    };
    if (folder_make(folder, 0700, error) < 0)
        return -error->code;
    if (!accounts->separate || setxattr(folder, "system.posix_acl_access", &acl, sizeof(acl), 0) == 0)
        return 0;
    return errno == ENOTSUP ? folder_make(folder, 0711, error)
                            : error_from_errno(error, "cannot set the ACL of %s", folder);
}

int accounts_grant(const Accounts *accounts, const char *folder, const char *name, uid_t owner, mode_t mode,
                   Error *error)
{
    AUTO_FREE char *path = text_new("%s/%s", folder, name);
    /* The owner first, or the old one could change the mode back. The mode also caps any ACL that it has set. */
    if ((accounts->separate && chown(path, owner, accounts->group) < 0) ||
        chmod(path, accounts->separate ? mode : mode & S_IRWXU) < 0)
        return error_from_errno(error, "cannot give QEMU access to %s", path);
    return 0;
}

typedef struct NamespaceCall {
    const char *const *folders;
    const Accounts *accounts;
    bool barred;
    AccessStep step;
    void *context;
    Error *error;
    int result;
} NamespaceCall;

size_t accounts_find_barrier(const char *folder, gid_t group)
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
    size_t length = accounts_find_barrier(folder, group);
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

static int enter_namespace(const NamespaceCall *call)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return error_from_errno(call->error, "cannot make a mount namespace");

    if (call->accounts->kvm_closed && disable_kvm() < 0)
        return error_from_errno(call->error, "cannot mount over " KVM_DEVICE);

    /* Unsharing gave this thread a umask of its own. */
    mode_t mask = umask(0);
    int fds[MAX_FOLDERS];
    size_t count = 0;
    for (; count < MAX_FOLDERS && call->folders[count]; count++)
        fds[count] = open(call->folders[count], O_PATH | O_DIRECTORY | O_CLOEXEC);
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++)
        if (cover_barrier(call->folders[i], call->accounts->group) < 0)
            result = error_from_errno(call->error, "cannot mount a tmpfs above %s", call->folders[i]);
    for (size_t i = 0; i < count; i++) {
        AUTO_CLOSE int fd = fds[i];
        if (result == 0 && bind_back(fd, call->folders[i]) < 0)
            result = error_from_errno(call->error, "cannot bind %s", call->folders[i]);
    }
    umask(mask);
    return result;
}

static void *run_in_namespace(void *argument)
{
    NamespaceCall *call = argument;
    Error *error = call->error;
    /* Without a barrier, going on is only slow. */
    if (enter_namespace(call) < 0 && call->barred)
        call->result = error_set(error, error->code,
                                 "QEMU's user cannot enter the folders above its files, and %s. "
                                 "Move them to a place such as /var/tmp",
                                 error->message);
    else
        call->result = call->step(call->context, error);
    return NULL;
}

int accounts_run_with_access(const char *const *folders, const Accounts *accounts, AccessStep step, void *context,
                             Error *error)
{
    bool barred = false;
    for (size_t i = 0; folders[i]; i++)
        barred = barred || accounts_find_barrier(folders[i], accounts->group) > 0;
    if (!accounts->separate || !(barred || accounts->kvm_closed))
        return step(context, error);

    NamespaceCall call = {
        .folders = folders, .accounts = accounts, .barred = barred, .step = step, .context = context, .error = error};
    pthread_t thread;
    int code = pthread_create(&thread, NULL, run_in_namespace, &call);
    if (code != 0)
        return error_set(error, code, "cannot start a thread: %s", strerror(code));
    pthread_join(thread, NULL);
    return call.result;
}
