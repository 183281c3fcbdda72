#include "confine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <deskd/memory.h>

enum {
    NO_GROUP = 65534,
    DESCRIPTORS_LIMIT = 4096,
    HEAP_LIMIT = 128 << 20,
};

/* Of `wanted`, keeps those that it has. */
static int keep_capabilities(uint32_t wanted, Error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct had[2] = {0};
    syscall(SYS_capget, &header, had);
    uint32_t kept = wanted & had[0].permitted;
    struct __user_cap_data_struct sets[2] = {{.effective = kept, .permitted = kept}};
    return syscall(SYS_capset, &header, sets) < 0 ? error_from_errno(error, "cannot set capabilities") : 0;
}

static int leave_user(uid_t uid, Error *error)
{
    if (geteuid() != 0) {
        unshare(CLONE_NEWUSER); /* a failure shows when the network namespace is made */
        return 0;
    }
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || setgroups(0, NULL) < 0 || setgid(NO_GROUP) < 0 || setuid(uid) < 0)
        return error_from_errno(error, "cannot become the user %u", uid);
    return keep_capabilities(
        1U << CAP_SYS_ADMIN | 1U << CAP_NET_ADMIN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_NET_BIND_SERVICE, error);
}

static void set_limit(int resource, rlim_t wanted)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return;
    limit.rlim_cur = limit.rlim_max = MIN(wanted, limit.rlim_max);
    setrlimit(resource, &limit);
}

/* A path that is missing is left closed. */
static void allow_path(int rules, const char *path, uint64_t access)
{
    AUTO_CLOSE int fd = open(path, O_PATH);
    syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &(struct landlock_path_beneath_attr){access, fd},
            0);
}

/* Where the kernel lacks Landlock, the filter of system calls still lets no file be written. */
static int confine_files(Error *error)
{
    struct landlock_ruleset_attr refused = {.handled_access_fs = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1};
    AUTO_CLOSE int rules = (int)syscall(SYS_landlock_create_ruleset, &refused, sizeof(refused), 0);
    if (rules < 0)
        return 0;
    /* Folders, since these files are replaced while the gateway runs. */
    AUTO_FREE char *resolver_file = realpath("/etc/resolv.conf", NULL);
    if (resolver_file)
        allow_path(rules, dirname(resolver_file), LANDLOCK_ACCESS_FS_READ_FILE);
    allow_path(rules, "/etc", LANDLOCK_ACCESS_FS_READ_FILE);
    /* Where resolv.conf leads on most hosts. Early in a boot its folder there is yet to be made. */
    allow_path(rules, "/run", LANDLOCK_ACCESS_FS_READ_FILE);
    allow_path(rules, "/dev/urandom", LANDLOCK_ACCESS_FS_READ_FILE);
    allow_path(rules, "/dev/net/tun", LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE);
    return syscall(SYS_landlock_restrict_self, rules, 0) < 0 ? error_from_errno(error, "cannot apply Landlock") : 0;
}

int confine_begin(uid_t uid, Error *error)
{
    set_limit(RLIMIT_NOFILE, DESCRIPTORS_LIMIT);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* which map terabytes */
    set_limit(RLIMIT_DATA, HEAP_LIMIT);
#endif
    if (leave_user(uid, error) < 0)
        return -error->code;
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_from_errno(error, "cannot give up new privileges");
    return confine_files(error);
}

int confine_thread(Error *error)
{
    return keep_capabilities(1U << CAP_NET_BIND_SERVICE, error);
}

static const int plain_calls[] = {
    SYS_read,
    SYS_write,
    SYS_writev,
    SYS_close,
    SYS_lseek,
    SYS_fstat,
    SYS_newfstatat,
    SYS_recvfrom,
    SYS_recvmsg,
    SYS_sendto,
    SYS_sendmsg,
    SYS_connect,
    SYS_bind,
    SYS_listen,
    SYS_accept4,
    SYS_shutdown,
    SYS_getsockopt,
    SYS_setsockopt,
    SYS_getsockname,
    SYS_dup,
    SYS_epoll_ctl,
    SYS_epoll_wait,
    SYS_epoll_pwait,
    SYS_epoll_pwait2,
    SYS_timerfd_create,
    SYS_timerfd_settime,
    SYS_setitimer,
    SYS_clock_gettime,
    SYS_clock_nanosleep,
    SYS_futex,
    SYS_sched_yield,
    SYS_brk,
    SYS_munmap,
    SYS_mremap,
    SYS_madvise,
    SYS_getrandom,
    SYS_getpid,
    SYS_gettid,
    SYS_uname,
    SYS_rt_sigprocmask,
    SYS_restart_syscall,
    SYS_exit_group,
#ifdef __SANITIZE_ADDRESS__ /* which asks for its signal stack before each call that does not return */
    SYS_sigaltstack,
#endif
#ifdef __SANITIZE_THREAD__ /* whose own threads would spin without these */
    SYS_gettimeofday,
    SYS_nanosleep,
#endif
};

/* Each is allowed if the bits of `mask` in that argument have that value. */
static const struct {
    int call;
    unsigned argument;
    uint64_t mask;
    uint64_t value;
} narrowed_calls[] = {
    {SYS_socket, 0, UINT32_MAX, AF_INET},
    {SYS_socket, 0, UINT32_MAX, AF_INET6},
    {SYS_openat, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY},
    {SYS_mmap, 2, PROT_EXEC, 0},
    {SYS_mprotect, 2, PROT_EXEC, 0},
    {SYS_ioctl, 1, UINT32_MAX, SIOCOUTQ},
    {SYS_ioctl, 1, UINT32_MAX, SIOCINQ},
    {SYS_fcntl, 1, UINT32_MAX, F_GETFL},
    {SYS_fcntl, 1, UINT32_MAX, F_SETFL},
    {SYS_fcntl, 1, UINT32_MAX, F_SETFD},
};

int confine_finish(Error *error)
{
    scmp_filter_ctx filter = memory_checked(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
    int result = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
    for (size_t i = 0; result == 0 && i < ARRAY_LENGTH(plain_calls); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0);
    for (size_t i = 0; result == 0 && i < ARRAY_LENGTH(narrowed_calls); i++)
        result = seccomp_rule_add(
            filter, SCMP_ACT_ALLOW, narrowed_calls[i].call, 1,
            SCMP_CMP(narrowed_calls[i].argument, SCMP_CMP_MASKED_EQ, narrowed_calls[i].mask, narrowed_calls[i].value));
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    return result < 0 ? error_set(error, -result, "cannot filter system calls: %s", strerror(-result)) : 0;
}
