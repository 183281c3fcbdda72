/* deskd.conf. A bad one is refused by its line and changes nothing, and a good one means the same with CRLF. */
#include "fuzz.h"

#include <string.h>
#include <sys/mman.h>

#include <deskd/config.h>
#include <deskd/memory.h>

static int read_bytes(const void *bytes, size_t size, Config *config, Error *error)
{
    char path[NAME_SIZE];
    AUTO_CLOSE int fd = memfd_create("deskd.conf", MFD_CLOEXEC);
    if (write(fd, bytes, size) != (ssize_t)size)
        abort();
    *config = config_initial("/data");
    return config_read(TEXT_FORMAT(path, "/proc/self/fd/%d", fd), config, error);
}

static bool networks_agree(const NetworkSettings *a, const NetworkSettings *b)
{
    return text_equal(a->private.rules, b->private.rules) && text_equal(a->resolver, b->resolver) &&
           a->proxy_resolves == b->proxy_resolves && text_equal(a->proxy_host, b->proxy_host) &&
           a->proxy_port == b->proxy_port && text_equal(a->proxy_credentials, b->proxy_credentials);
}

static bool configs_agree(const Config *a, const Config *b)
{
    return a->caps.max_desktops == b->caps.max_desktops && a->caps.tiers.count == b->caps.tiers.count &&
           a->spares == b->spares && a->accel == b->accel && text_equal(a->images_dir, b->images_dir) &&
           text_equal(a->remote.listen, b->remote.listen) && text_equal(a->remote.public_url, b->remote.public_url) &&
           memcmp(&a->rates, &b->rates, sizeof(Rates)) == 0 && networks_agree(&a->network, &b->network);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    Config config;
    Config other = config_initial("/data");
    Error error;
    if (read_bytes(bytes, size, &config, &error) < 0) {
        assert(strstr(error.message, ", line ") && configs_agree(&config, &other));
        return 0;
    }
    assert(config.caps.max_desktops >= 0 && config.caps.max_fork_copies > 0 && config.caps.tiers.count <= TIERS_MAX);
    assert(config.images_dir[0] == '/' && config.rates.requests_per_second > 0);

    AUTO_FREE uint8_t *typed = memory_zeroed(size + 1, 2);
    size_t length = 0;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\n')
            typed[length++] = '\r';
        typed[length++] = bytes[i];
    }
    int result = read_bytes(typed, length, &other, &error);
    assert(result == 0 ? configs_agree(&config, &other) : strstr(error.message, "at most") != NULL);
    return 0;
}
