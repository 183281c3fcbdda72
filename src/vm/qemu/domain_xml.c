#include "domain_xml.h"

#include <inttypes.h>
#include <libxml/entities.h>
#include <stdio.h>
#include <string.h>

#include <deskd/gateway.h>
#include <deskd/guest.h>
#include <deskd/memory.h>
#include <deskd/preload.h>

#include "qmp.h"

/* Good for content and for attributes in double quotes. Writes `format`, with `text` for its one %s. */
#define PUT_ESCAPED(out, format, text) \
    do { \
        AUTO_FREE char *escaped = memory_checked(xmlEncodeSpecialChars(NULL, (const xmlChar *)(text))); \
        fprintf(out, format, escaped); \
    } while (0)

static void put_identity(FILE *out, const DomainSpec *spec)
{
    PUT_ESCAPED(out, "  <name>%s</name>\n", spec->name);
    PUT_ESCAPED(out, "  <uuid>" DOMAIN_UUID_PREFIX "%s</uuid>\n", strrchr(spec->name, '-') + 1);
    PUT_ESCAPED(out,
                "  <metadata>\n"
                "    <deskd:instance xmlns:deskd=\"" DOMAIN_METADATA_URI "\">%s</deskd:instance>\n"
                "  </metadata>\n",
                spec->instance);
    /* Left to label files itself, libvirt would hand the shared ones to each machine in turn. */
    if (spec->labelled)
        fprintf(out,
                "  <seclabel type=\"static\" model=\"dac\" relabel=\"no\">\n"
                "    <label>+%u:+%u</label>\n"
                "  </seclabel>\n",
                spec->uid, spec->gid);
}

static void put_direct_kernel(FILE *out, const DomainSpec *spec)
{
    PUT_ESCAPED(out, "    <kernel>%s/kernel</kernel>\n", spec->build_folder);
    PUT_ESCAPED(out, "    <initrd>%s/initrd</initrd>\n", spec->build_folder);
    PUT_ESCAPED(out, "    <cmdline>%s</cmdline>\n", spec->image->kernel_arguments);
}

static void put_disk_boot(FILE *out, const DomainSpec *spec)
{
    fputs("    <boot dev=\"hd\"/>\n", out);
}

static void put_host_cpu(FILE *out, const DomainSpec *spec)
{
    fputs("  <cpu mode=\"host-passthrough\">\n", out);
}

/* Either feature would put the host kernel's code for nested virtualisation within the guest's reach. */
static void put_unnested_host_cpu(FILE *out, const DomainSpec *spec)
{
    put_host_cpu(out, spec);
    fputs("    <feature policy=\"disable\" name=\"vmx\"/>\n"
          "    <feature policy=\"disable\" name=\"svm\"/>\n",
          out);
}

static void put_emulated_cpu(FILE *out, const DomainSpec *spec)
{
    fputs("  <cpu mode=\"custom\" check=\"none\">\n"
          "    <model fallback=\"forbid\">qemu64</model>\n"
          "    <feature policy=\"require\" name=\"ssse3\"/>\n"
          "    <feature policy=\"require\" name=\"sse4.1\"/>\n"
          "    <feature policy=\"require\" name=\"sse4.2\"/>\n"
          "    <feature policy=\"require\" name=\"popcnt\"/>\n"
          "    <feature policy=\"disable\" name=\"svm\"/>\n",
          out);
}

static void put_source(FILE *out, int indent, const char *folder, const char *file)
{
    AUTO_FREE char *path = text_new("%s/%s", folder, file);
    fprintf(out, "%*s", indent, "");
    PUT_ESCAPED(out, "<source file=\"%s\"/>\n", path);
}

/* Spelled out to its end, so that libvirt trusts no header that QEMU could have written. */
static void put_chain(FILE *out, const DomainSpec *spec)
{
    int indent = 6;
    for (unsigned overlays = spec->warming ? 0 : spec->base.frozen_count + 1; overlays > 0; overlays--, indent += 2) {
        char name[NAME_SIZE];
        put_source(out, indent, spec->folder, base_overlay_name(overlays - 1, name));
        fprintf(out, "%*s<backingStore type=\"file\">\n", indent, "");
        fprintf(out, "%*s  <format type=\"%s\"/>\n", indent, "", overlays > 1 ? "qcow2" : "raw");
    }
    put_source(out, indent, spec->build_folder, layer_role_name(LAYER_DISK));
    fprintf(out, "%*s<backingStore/>\n", indent, "");
    while (indent > 6)
        fprintf(out, "%*s</backingStore>\n", indent -= 2, "");
}

static void put_disk(FILE *out, const DomainSpec *spec)
{
    fputs("    <disk type=\"file\" device=\"disk\">\n", out);
    /* A machine does not outlive the host's page cache, so its flushes would only lengthen each pause. A write that the
     * host cannot do stops the guest, which may long since have told its programs that the write succeeded. */
    fprintf(
        out,
        "      <driver name=\"qemu\" type=\"%s\" cache=\"unsafe\" error_policy=\"stop\" rerror_policy=\"report\"/>\n",
        spec->warming ? "raw" : "qcow2");
    put_chain(out, spec);
    fputs("      <target dev=\"vda\" bus=\"virtio\"/>\n"
          "      <address type=\"pci\" slot=\"4\"/>\n"
          "    </disk>\n",
          out);
}

static void put_serial(FILE *out, const DomainSpec *spec)
{
    /* A desktop's console is dropped, or its guest could fill the host's disk. */
    if (spec->warming)
        PUT_ESCAPED(out,
                    "    <serial type=\"file\">\n"
                    "      <source path=\"%s/" MACHINE_CONSOLE "\" append=\"on\"/>\n"
                    "    </serial>\n",
                    spec->folder);
    else
        fputs("    <serial type=\"null\"/>\n", out);
}

static void put_agent_port(FILE *out, const DomainSpec *spec)
{
    PUT_ESCAPED(out,
                "    <controller type=\"virtio-serial\" ports=\"2\">\n"
                "      <address type=\"pci\" slot=\"3\"/>\n"
                "    </controller>\n"
                "    <channel type=\"unix\">\n"
                "      <source mode=\"bind\" path=\"%s/" MACHINE_AGENT "\"/>\n"
                "      <target type=\"virtio\" name=\"" GUEST_PORT_NAME "\"/>\n"
                "    </channel>\n",
                spec->folder);
}

static void put_video(FILE *out, const DomainSpec *spec)
{
    const Shape *shape = &spec->image->image.shape;
    /* Virtio's pixels are device state. Other cards keep them in video RAM, which is not saved. */
    fprintf(out,
            "    <video>\n"
            "      <model type=\"virtio\">\n"
            "        <resolution x=\"%" PRId64 "\" y=\"%" PRId64 "\"/>\n"
            "      </model>\n"
            "      <address type=\"pci\" slot=\"2\"/>\n"
            "    </video>\n",
            shape->screen_width, shape->screen_height);
}

/* In QEMU's options a comma is written twice. */
static char *double_commas(const char *text)
{
    char *doubled = text_new("%s%s", text, text);
    char *end = doubled;
    for (; *text; text++) {
        *end++ = *text;
        if (*text == ',')
            *end++ = ',';
    }
    *end = '\0';
    return doubled;
}

static void put_option(FILE *out, const char *option, const char *value)
{
    fprintf(out, "    <qemu:arg value=\"%s\"/>\n", option);
    PUT_ESCAPED(out, "    <qemu:arg value=\"%s\"/>\n", value);
}

static void put_flash(FILE *out, const char *path)
{
    /* QEMU expects a ROM to arrive with the incoming state, which holds none; flash is read from its file. It is not a
     * <loader>, which virt-aa-helper refuses in /usr/share, and it is not locked, since AppArmor allows only reading.
     */
    AUTO_FREE char *escaped = double_commas(path);
    AUTO_FREE char *node =
        text_new("driver=file,node-name=deskd-firmware,filename=%s,read-only=on,locking=off", escaped);
    put_option(out, "-blockdev", node);
    put_option(out, "-machine", "pflash0=deskd-firmware");
}

static void put_seabios(FILE *out, const DomainSpec *spec)
{
    put_flash(out, DOMAIN_HOST_SEABIOS);
}

/* The guest can read no ROM of the host's. QEMU finds in the build's folder the one that starts the kernel, or the
 * video BIOS that a disk's loader draws with. "vapic" only speeds up Windows XP. OVMF, finding its flash read-only,
 * keeps its variables in the guest's memory. */
static void put_own_firmware(FILE *out, const DomainSpec *spec)
{
    AUTO_FREE char *path = text_new("%s/%s", spec->build_folder, layer_role_name(LAYER_FIRMWARE));
    put_flash(out, path);
    put_option(out, "-L", spec->build_folder);
    if (!manifest_needs(spec->image, LAYER_VIDEO_ROM))
        put_option(out, "-global", "virtio-vga.romfile=");
    put_option(out, "-global", "apic-common.vapic=off");
}

/* libvirt has no XML for datagrams on unix sockets. Unlike a stream, they leave no half frame behind when a gateway is
 * replaced. A guest need not announce itself when a state is loaded. */
static void put_network(FILE *out, const DomainSpec *spec)
{
    /* The preloaded library has every other QEMU work in its folder. */
    AUTO_FREE char *folder = double_commas(spec->warming ? spec->folder : ".");
    AUTO_FREE char *link = text_new("dgram,id=deskd-link,local.type=unix,local.path=%s/" SOCKET_FOLDER "/" MACHINE_NIC
                                    ",remote.type=unix,remote.path=%s/" MACHINE_LINK,
                                    folder, folder);
    AUTO_FREE char *device =
        text_new("virtio-net-pci,netdev=deskd-link,addr=0x5,romfile=,mac=" GUEST_MAC ",host_mtu=%d,guest_announce=off",
                 LINK_MTU);
    put_option(out, "-netdev", link);
    put_option(out, "-device", device);
}

static void put_parts(FILE *out, const DomainSpec *spec, PartKind kind)
{
    static void (*const writers[PART_COUNT])(FILE *, const DomainSpec *) = {
        [PART_DIRECT_KERNEL] = put_direct_kernel,
        [PART_SEABIOS] = put_seabios,
        [PART_HOST_CPU] = put_host_cpu,
        [PART_EMULATED_CPU] = put_emulated_cpu,
        [PART_DISK] = put_disk,
        [PART_SERIAL] = put_serial,
        [PART_AGENT_PORT] = put_agent_port,
        [PART_VIDEO] = put_video,
        [PART_OWN_SEABIOS] = put_own_firmware,
        [PART_UNNESTED_HOST_CPU] = put_unnested_host_cpu,
        [PART_DISK_BOOT] = put_disk_boot,
        [PART_OWN_OVMF] = put_own_firmware,
    };
    for (Part part = 0; part < PART_COUNT; part++)
        if (writers[part] && part_kind(part) == kind && hardware_has(spec->image->hardware, part))
            writers[part](out, spec);
}

static void put_processor(FILE *out, const DomainSpec *spec)
{
    const Shape *shape = &spec->image->image.shape;
    fprintf(out, "  <memory unit=\"MiB\">%" PRId64 "</memory>\n", shape->memory_mib);
    /* With KSM, one tenant could tell by timing which pages another holds. */
    fputs("  <memoryBacking><nosharepages/></memoryBacking>\n", out);
    fprintf(out, "  <vcpu>%" PRId64 "</vcpu>\n", shape->vcpus);
    fputs("  <features>\n    <acpi/>\n    <apic/>\n", out);
    /* The default cache of translated code soon costs more memory than the guest's own dirty pages. */
    if (!platform_uses_kvm(&spec->image->platform) && spec->translation_cache_mib)
        fprintf(out, "    <tcg><tb-cache unit=\"MiB\">%" PRId64 "</tb-cache></tcg>\n", spec->translation_cache_mib);
    fputs("  </features>\n", out);
    put_parts(out, spec, PART_KIND_CPU);
    fprintf(out, "    <topology sockets=\"1\" cores=\"%" PRId64 "\" threads=\"1\"/>\n  </cpu>\n", shape->vcpus);
}

static void put_boot(FILE *out, const DomainSpec *spec)
{
    PUT_ESCAPED(out, "  <os>\n    <type arch=\"x86_64\" machine=\"%s\">hvm</type>\n",
                spec->image->platform.machine_type);
    put_parts(out, spec, PART_KIND_BOOT);
    fprintf(out, "  </os>\n  <on_reboot>%s</on_reboot>\n", spec->warming ? "destroy" : "restart");
    fputs("  <on_poweroff>destroy</on_poweroff>\n"
          "  <pm>\n"
          "    <suspend-to-mem enabled=\"no\"/>\n"
          "    <suspend-to-disk enabled=\"no\"/>\n"
          "  </pm>\n"
          "  <clock offset=\"utc\"/>\n",
          out);
}

static void put_devices(FILE *out, const DomainSpec *spec)
{
    fputs("  <devices>\n    <emulator>" DOMAIN_EMULATOR "</emulator>\n", out);
    put_parts(out, spec, PART_KIND_DEVICE);
    /* A balloon would punch holes in the memory file that all machines share. */
    fputs("    <memballoon model=\"none\"/>\n"
          "    <controller type=\"usb\" model=\"none\"/>\n"
          "  </devices>\n",
          out);
}

static void put_environment(FILE *out, const DomainSpec *spec, const char *memory)
{
    PUT_ESCAPED(out, "    <qemu:env name=\"LD_PRELOAD\" value=\"%s\"/>\n", spec->preload);
    PUT_ESCAPED(out, "    <qemu:env name=\"" PRELOAD_FOLDER_VARIABLE "\" value=\"%s\"/>\n", spec->folder);
    PUT_ESCAPED(out, "    <qemu:env name=\"" PRELOAD_MEMORY_VARIABLE "\" value=\"%s\"/>\n", memory);
}

static void put_command_line(FILE *out, const DomainSpec *spec)
{
    AUTO_FREE char *memory =
        text_new("%s/%s", spec->base.own_memory ? spec->folder : spec->build_folder, layer_role_name(LAYER_MEMORY));
    AUTO_FREE char *path = double_commas(memory);
    AUTO_FREE char *backend = text_new("memory-backend-file,id=deskd-ram,size=%" PRId64 "M,mem-path=%s,share=%s",
                                       spec->image->image.shape.memory_mib, path, spec->warming ? "on" : "off");
    fputs("  <qemu:commandline>\n", out);
    put_option(out, "-object", backend);
    put_option(out, "-machine", "memory-backend=deskd-ram");
    put_parts(out, spec, PART_KIND_FIRMWARE);
    if (hardware_has(spec->image->hardware, PART_NETWORK))
        put_network(out, spec);
    /* Saved device state has no configuration section. */
    put_option(out, "-global", "migration.send-configuration=off");
    if (!spec->warming || spec->resumes)
        put_option(out, "-incoming", "defer");
    if (!spec->warming) {
        put_option(out, "-qmp", "unix:" SOCKET_FOLDER "/" MACHINE_QMP ",server=on,wait=off");
        put_environment(out, spec, memory);
    }
    fputs("  </qemu:commandline>\n", out);
    /* Otherwise libvirt reads the CPU's features back one by one, in 400 commands. */
    fputs("  <qemu:capabilities>\n"
          "    <qemu:del capability=\"cpu-unavailable-features\"/>\n"
          "  </qemu:capabilities>\n",
          out);
}

char *domain_xml(const DomainSpec *spec)
{
    char *xml = NULL;
    size_t size;
    FILE *out = memory_checked(open_memstream(&xml, &size));
    fprintf(out, "<domain type=\"%s\" xmlns:qemu=\"http://libvirt.org/schemas/domain/qemu/1.0\">\n",
            platform_uses_kvm(&spec->image->platform) ? "kvm" : "qemu");
    put_identity(out, spec);
    put_processor(out, spec);
    put_boot(out, spec);
    put_devices(out, spec);
    put_command_line(out, spec);
    fputs("</domain>\n", out);
    fclose(out);
    return memory_checked(xml);
}

char *domain_freeze_xml(const char *overlay)
{
    AUTO_FREE char *escaped = memory_checked(xmlEncodeSpecialChars(NULL, (const xmlChar *)overlay));
    return text_new("<domainsnapshot><disks><disk name=\"vda\" snapshot=\"external\">"
                    "<driver type=\"qcow2\"/><source file=\"%s\"/>"
                    "</disk></disks></domainsnapshot>",
                    escaped);
}
