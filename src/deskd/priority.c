#include "daemon.h"

#include <linux/sched.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's struct sched_attr, which glibc before 2.41 lacks. */
typedef struct Scheduling {
    uint32_t size;
    uint32_t policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns;
    uint64_t deadline_ns;
    uint64_t period_ns;
} Scheduling;

void priority_favour_this_thread(void)
{
    /* From Linux 6.12, a thread that asks for short slices runs sooner after it wakes. The weight needs
     * CAP_SYS_NICE, which the service goes without: there QEMU is in another cgroup anyway. */
    Scheduling wanted = {sizeof(wanted), SCHED_NORMAL, SCHED_FLAG_RESET_ON_FORK, .nice = -15, .slice_ns = 100000};
    if (syscall(SYS_sched_setattr, 0, &wanted, 0) < 0) {
        wanted.nice = nice(0);
        syscall(SYS_sched_setattr, 0, &wanted, 0);
    }
}
