#include "vm/qemu/domain_xml.h"

#include <libxml/parser.h>
#include <libxml/xpath.h>

#include "fixture.h"

static Manifest image;

static DomainSpec sample_spec(void)
{
    image = sample_manifest(MANIFEST_IMAGE);
    return (DomainSpec){
        .name = "deskd-m-0123456789ab",
        .instance = "h-0123456789ab",
        .folder = "/var/lib/deskd/machines/m-0123456789ab",
        .build_folder = "/var/lib/deskd/images/.builds/i-0123456789ab",
        .preload = "/usr/libexec/deskd/deskd-preload.so",
        .image = &image,
        .translation_cache_mib = 64,
        .labelled = true,
        .uid = 1879048199,
        .gid = 64055,
    };
}

static void assert_golden(const DomainSpec *spec, const char *path)
{
    AUTO_FREE char *xml = domain_xml(spec);
    AUTO_FREE char *golden = read_text(path);
    cr_assert(text_equal(xml, golden), "%s differs from:\n%s", path, xml);
}

static void assert_xpath(const DomainSpec *spec, const char *expression, const char *expected)
{
    AUTO_FREE char *xml = domain_xml(spec);
    xmlDocPtr document = xmlReadMemory(xml, (int)strlen(xml), NULL, NULL, 0);
    cr_assert(document);
    xmlXPathContextPtr context = xmlXPathNewContext(document);
    xmlXPathObjectPtr result = xmlXPathEval((const xmlChar *)expression, context);
    AUTO_FREE char *actual = (char *)xmlXPathCastToString(result);
    cr_assert_str_eq(actual, expected);
    xmlXPathFreeObject(result);
    xmlXPathFreeContext(context);
    xmlFreeDoc(document);
}

Test(domain_xml, an_emulated_copy_keeps_the_machine_that_states_were_saved_on)
{
    DomainSpec spec = sample_spec();
    assert_golden(&spec, GOLDEN_DIR "/copy-tcg.xml");
}

Test(domain_xml, a_kvm_image_is_warmed_on_its_own_files)
{
    DomainSpec spec = sample_spec();
    spec.warming = true;
    TEXT_COPY(image.platform.accel, "kvm");
    image.hardware = hardware_first(&image.platform);
    assert_golden(&spec, GOLDEN_DIR "/warm-kvm.xml");
}

Test(domain_xml, hardware_2_has_its_images_firmware_and_no_nested_virtualisation)
{
    DomainSpec spec = sample_spec();
    spec.build_folder = "/a,b";
    TEXT_COPY(image.platform.accel, "kvm");
    image.hardware = hardware_newest(&image.platform);
    assert_xpath(&spec, "count(//cpu[@mode='host-passthrough']/feature)", "2");
    assert_xpath(&spec, "count(//cpu/feature[@policy='disable'][@name='vmx' or @name='svm'])", "2");
    assert_xpath(&spec, "substring-after(//@value[contains(., 'filename=')], 'filename=')",
                 "/a,,b/firmware,read-only=on,locking=off");
    assert_xpath(&spec, "//*[@value='-L']/following-sibling::*/@value", "/a,b");
    assert_xpath(&spec, "count(//*[@value='virtio-vga.romfile=' or @value='apic-common.vapic=off'])", "2");
}

Test(domain_xml, hardware_3_has_one_link_which_leads_to_the_machines_own_folder)
{
    DomainSpec spec = sample_spec();
    spec.folder = "/a,b";
    assert_xpath(&spec, "count(//*[@value='-netdev' or @value='-device'])", "0");
    image.hardware = hardware_newest(&image.platform);
    assert_xpath(&spec, "count(//*[@value='-netdev'] | //interface)", "1");
    assert_xpath(&spec, "//*[@value='-device']/following-sibling::*/@value",
                 "virtio-net-pci,netdev=deskd-link,addr=0x5,romfile=,mac=52:54:00:de:5c:02,host_mtu=65520,"
                 "guest_announce=off");
    assert_xpath(&spec, "//*[@value='-netdev']/following-sibling::*/@value",
                 "dgram,id=deskd-link,local.type=unix,local.path=./new/nic,remote.type=unix,remote.path=./link");
    spec.warming = true;
    assert_xpath(&spec, "substring-after(//@value[contains(., 'remote.path')], 'remote.path=')", "/a,,b/link");
}

Test(domain_xml, hardware_4_boots_its_disk_with_a_video_bios_unless_it_has_uefi)
{
    DomainSpec spec = sample_spec();
    for (Boot boot = BOOT_BIOS; boot <= BOOT_UEFI; boot++) {
        image.hardware = hardware_with_boot(hardware_newest(&image.platform), boot);
        assert_xpath(&spec, "concat(//os/boot/@dev, count(//kernel | //initrd | //cmdline))", "hd0");
        assert_xpath(&spec, "count(//*[@value='virtio-vga.romfile='])", boot == BOOT_BIOS ? "0" : "1");
        assert_xpath(&spec, "count(//@value[contains(., 'i-0123456789ab/firmware,read-only=on')])", "1");
    }
}

Test(domain_xml, no_balloon_can_punch_holes_in_shared_memory)
{
    DomainSpec spec = sample_spec();
    assert_xpath(&spec, "//memballoon/@model", "none");
    assert_xpath(&spec, "count(//devices/memory | //interface)", "0");
}

Test(domain_xml, paths_and_kernel_arguments_stay_text)
{
    DomainSpec spec = sample_spec();
    spec.folder = "/a \"b\" <c> & 'd' %s";
    spec.build_folder = "/é,share=on\"/>";
    TEXT_COPY(image.platform.machine_type, "pc-i440fx-10.0");
    TEXT_COPY(image.kernel_arguments, "x=\"</cmdline>&amp;\"");
    assert_xpath(&spec, "//cmdline", "x=\"</cmdline>&amp;\"");
    assert_xpath(&spec, "//disk/source/@file", "/a \"b\" <c> & 'd' %s/overlay-0");
    assert_xpath(&spec, "//kernel", "/é,share=on\"/>/kernel");
    assert_xpath(&spec, "substring-after(//@value[contains(., 'mem-path')], 'mem-path=')",
                 "/é,,share=on\"/>/memory,share=off");
    assert_xpath(&spec, "//*[@name='DESKD_MEMORY']/@value", "/é,share=on\"/>/memory");
}

Test(domain_xml, shared_layers_are_spelled_out_down_to_the_image)
{
    DomainSpec spec = sample_spec();
    spec.folder = "/m";
    spec.build_folder = "/i";
    spec.base = (Base){.own_memory = true, .frozen_count = 2};
    assert_xpath(&spec, "//disk/source/@file", "/m/overlay-2");
    assert_xpath(&spec, "//disk/backingStore[format/@type='qcow2']/source/@file", "/m/overlay-1");
    assert_xpath(&spec, "//disk/*/backingStore[format/@type='qcow2']/source/@file", "/m/overlay-0");
    assert_xpath(&spec, "//disk/*/*/backingStore[format/@type='raw'][backingStore[not(*)]]/source/@file", "/i/disk");
    assert_xpath(&spec, "substring-after(//@value[contains(., 'mem-path')], 'mem-path=')", "/m/memory,share=off");
}

Test(domain_xml, a_machine_has_only_the_parts_that_its_image_describes)
{
    DomainSpec spec = sample_spec();
    image.hardware &= ~(1U << PART_SERIAL | 1U << PART_DIRECT_KERNEL);
    assert_xpath(&spec, "count(//serial | //kernel | //initrd | //cmdline)", "0");
    assert_xpath(&spec, "count(//disk | //channel | //video | //os/type)", "4");
}
