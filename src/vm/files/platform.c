#include "platform.h"

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <string.h>
#include <sys/ioctl.h>

#include <deskd/log.h>
#include <deskd/memory.h>

enum {
    KVM_MAX_LEAVES = 256,
    MAX_NAMED_FEATURES = 4,
    VMX_BIT = 1U << 5,
    SVM_BIT = 1U << 2,
};

typedef enum Register {
    EAX,
    EBX,
    ECX,
    EDX,
} Register;

/* The registers of CPUID whose bits are features. Manifests list them in this order, so a new one goes last. `names`
 * are for messages and run from bit 0, with "-" for a bit that has none here. */
static const struct {
    uint32_t leaf, subleaf;
    Register in;
    uint32_t ignored; /* nested virtualisation, which new guests do not get */
    const char *names;
} cpuid_words[CPUID_WORD_COUNT] = {
    {1, 0, EDX, 0, ""},
    {1, 0, ECX, VMX_BIT,
     "pni pclmulqdq - - - - - - - ssse3 - - fma cx16 - pdcm - pcid - sse4_1 sse4_2 x2apic movbe popcnt "
     "tsc_deadline_timer aes xsave - avx f16c rdrand"},
    {7, 0, EBX, 0,
     "fsgsbase tsc_adjust sgx bmi1 hle avx2 - smep bmi2 erms invpcid rtm - - mpx - avx512f avx512dq rdseed adx smap "
     "avx512ifma - clflushopt clwb intel_pt avx512pf avx512er avx512cd sha_ni avx512bw avx512vl"},
    {7, 0, ECX, 0,
     "- avx512vbmi umip pku - waitpkg avx512_vbmi2 shstk gfni vaes vpclmulqdq avx512_vnni avx512_bitalg - "
     "avx512_vpopcntdq - la57 - - - - - rdpid - bus_lock_detect cldemote - movdiri movdir64b - sgx_lc"},
    {7, 0, EDX, 0,
     "- - - - fsrm - - - avx512_vp2intersect - md_clear - - - serialize - tsxldtrk - - arch_lbr ibt - amx_bf16 "
     "avx512_fp16 amx_tile amx_int8 spec_ctrl intel_stibp flush_l1d arch_capabilities - spec_ctrl_ssbd"},
    {7, 1, EAX, 0, "- - - - avx_vnni avx512_bf16"},
    {7, 1, EDX, 0, ""},
    {7, 2, EDX, 0, ""},
    {0xd, 0, EAX, 0, ""},
    {0xd, 1, EAX, 0, "xsaveopt xsavec xgetbv1 xsaves xfd"},
    {0x80000001, 0, EDX, 0, "- - - - - - - - - - - syscall - - - - - - - - nx - mmxext - - fxsr_opt pdpe1gb rdtscp"},
    {0x80000001, 0, ECX, SVM_BIT, "lahf_lm cmp_legacy - - cr8_legacy abm sse4a misalignsse 3dnowprefetch osvw"},
    {0x80000008, 0, EBX, 0, "clzero - xsaveerptr - - - - - - wbnoinvd - - amd_ibpb - amd_ibrs amd_stibp"},
    {0x80000021, 0, EAX, 0, ""},
};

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
    bool vmx = cpu_leaf(1).ecx & VMX_BIT;
    bool svm = cpu_leaf(0x80000001).ecx & SVM_BIT;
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

/* KVM's answer, and not the CPU's own: the kernel, its options and the microcode all take features away. */
static int read_features(Platform *platform, Error *error)
{
    AUTO_FREE struct kvm_cpuid2 *list = memory_zeroed(1, sizeof(*list) + KVM_MAX_LEAVES * sizeof(*list->entries));
    list->nent = KVM_MAX_LEAVES;
    AUTO_CLOSE int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    if (kvm < 0 || ioctl(kvm, KVM_GET_SUPPORTED_CPUID, list) < 0)
        return error_from_errno(error, "/dev/kvm cannot list the CPU's features");
    for (const struct kvm_cpuid_entry2 *entry = list->entries; entry < list->entries + list->nent; entry++) {
        const uint32_t registers[] = {entry->eax, entry->ebx, entry->ecx, entry->edx};
        for (size_t i = 0; i < CPUID_WORD_COUNT; i++)
            if (entry->function == cpuid_words[i].leaf && entry->index == cpuid_words[i].subleaf)
                platform->cpuid[i] = registers[cpuid_words[i].in] & ~cpuid_words[i].ignored;
    }
    return 0;
}

int platform_detect(Accel accel, Platform *platform, Error *error)
{
    *platform = (Platform){.accel = "tcg", .cpu = "x86-64-v2", .machine_type = "pc"};
    if (accel == ACCEL_TCG)
        return 0;

    Error reason;
    if (vm_check_kvm(&reason) == 0 && read_features(platform, &reason) == 0) {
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

static char *name_feature(size_t word, unsigned bit, char name[NAME_SIZE])
{
    const char *at = cpuid_words[word].names;
    for (unsigned i = 0; i < bit; i++) {
        at = strchrnul(at, ' ');
        at += *at == ' ';
    }
    if (*at && *at != '-')
        return text_format(name, NAME_SIZE, "%.*s", (int)strcspn(at, " "), at);
    return text_format(name, NAME_SIZE, "bit %u of e%cx in CPUID leaf %#x.%u", bit, "abcd"[cpuid_words[word].in],
                       cpuid_words[word].leaf, cpuid_words[word].subleaf);
}

static int check_features(const Platform *made, const Platform *host, Error *error)
{
    char list[200] = "";
    unsigned count = 0;
    for (size_t word = 0; word < CPUID_WORD_COUNT; word++) {
        for (unsigned bit = 0; bit < 32; bit++) {
            char name[NAME_SIZE];
            size_t used = strlen(list);
            if (made->cpuid[word] & ~host->cpuid[word] & 1U << bit && ++count <= MAX_NAMED_FEATURES)
                text_format(list + used, sizeof(list) - used, "%s%s", used ? ", " : "", name_feature(word, bit, name));
        }
    }
    if (count == 0)
        return 0;
    char rest[NAME_SIZE] = "";
    if (count > MAX_NAMED_FEATURES)
        TEXT_FORMAT(rest, " and %u more", count - MAX_NAMED_FEATURES);
    return error_set(error, ENOEXEC, "it was made with CPU features that KVM on this host lacks: %s%s", list, rest);
}

int platform_check(const Platform *made, const Platform *host, Error *error)
{
    if (!text_equal(made->accel, host->accel))
        return error_set(error, ENOEXEC, "it was made with accel %s and this host uses %s", made->accel, host->accel);
    if (!text_equal(made->cpu, host->cpu))
        return error_set(error, ENOEXEC, "it was made on the CPU %s and this host has %s", made->cpu, host->cpu);
    return check_features(made, host, error);
}

bool platform_uses_kvm(const Platform *platform)
{
    return text_equal(platform->accel, "kvm");
}
