/* Linked into programs that use libvirt, in a build with ASan.
 *
 * If QEMU answers a command and dies during its launch, libvirt reports the end and never frees the answer that it has
 * parsed, of up to 60 KB. No such tree is ever handed to deskd, so the leak check passes over what that parser
 * allocates. A list of suppressions cannot name it: libvirt has no frame pointers, so ASan's stacks end before they
 * reach it. */
#include <dlfcn.h>
#include <sanitizer/lsan_interface.h>

void *virJSONValueFromString(const char *text);

void *virJSONValueFromString(const char *text)
{
    void *(*parse)(const char *);
    *(void **)&parse = dlsym(RTLD_NEXT, __func__);
    __lsan_disable();
    void *tree = parse(text);
    __lsan_enable();
    return tree;
}
