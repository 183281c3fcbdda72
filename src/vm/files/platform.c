#include "platform.h"

#include <cpuid.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <string.h>
#include <sys/ioctl.h>

#include <deskd/log.h>
#include <deskd/memory.h>

typedef struct CpuLeaf {
    unsigned eax, ebx, ecx, edx;
} CpuLeaf;

static CpuLeaf cpu_leaf(unsigned number)
{
    CpuLeaf leaf = {0};
    __get_cpuid(number, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

int vm_check_kvm(Error *error)
{
    /* Some sandboxes offer a /dev/kvm without either extension, and a stock kernel hangs under it. */
    bool vmx = cpu_leaf(1).ecx & (1U << 5);
    bool svm = cpu_leaf(0x80000001).ecx & (1U << 2);
    if (!vmx && !svm)
        return error_set(error, ENOTSUP, "the CPU offers neither vmx nor svm");

    AUTO_CLOSE int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    if (kvm < 0)
        return error_from_errno(error, "cannot open /dev/kvm");
    AUTO_CLOSE int machine = ioctl(kvm, KVM_CREATE_VM, 0);
    return machine < 0 ? error_from_errno(error, "/dev/kvm cannot create a machine") : 0;
}

static void name_host_cpu(Platform *platform)
{
    CpuLeaf vendor = cpu_leaf(0);
    unsigned name[] = {vendor.ebx, vendor.edx, vendor.ecx};
    unsigned without_stepping = cpu_leaf(1).eax >> 4;
    TEXT_FORMAT(platform->cpu, "%.12s-%x", (const char *)name, without_stepping);
}

int platform_detect(Accel accel, Platform *platform, Error *error)
{
    *platform = (Platform){.accel = "tcg", .cpu = "x86-64-v2", .machine_type = "pc"};
    if (accel == ACCEL_TCG)
        return 0;

    Error reason;
    if (vm_check_kvm(&reason) == 0) {
        TEXT_COPY(platform->accel, "kvm");
        name_host_cpu(platform);
        return 0;
    }
    if (accel == ACCEL_KVM)
        return error_set(error, ENOTSUP, "accel is kvm, but %s. Use auto or tcg for software emulation",
                         reason.message);
    log_message(LOG_INFO, "using software emulation, which is slower than KVM: %s", reason.message);
    return 0;
}

int platform_check(const Platform *made, const Platform *host, Error *error)
{
    if (!text_equal(made->accel, host->accel))
        return error_set(error, ENOEXEC, "it was made with accel %s and this host uses %s", made->accel, host->accel);
    if (!text_equal(made->cpu, host->cpu))
        return error_set(error, ENOEXEC, "it was made on the CPU %s and this host has %s", made->cpu, host->cpu);
    return 0;
}

bool platform_uses_kvm(const Platform *platform)
{
    return text_equal(platform->accel, "kvm");
}

bool platform_maps_read_only(const Platform *platform)
{
    const char *dash = strrchr(platform->machine_type, '-');
    return dash && isdigit((unsigned char)dash[1]) && strverscmp(dash + 1, "8.2") >= 0;
}
