#include "config_network.h"

#include <ctype.h>
#include <errno.h>
#include <sodium.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

enum {
    DNS_PORT = 53
};

int config_read_private(const char *value, NetworkSettings *settings, Error *error)
{
    AUTO_FREE char *copy = text_new("%s", value);
    char *rest = copy;
    for (const char *word; (word = strtok_r(rest, " \t,", &rest));)
        if (network_add_private(settings, word, error) < 0)
            return -error->code;
    return 0;
}

int config_read_resolver(const char *value, NetworkSettings *settings, Error *error)
{
    char host[HOST_NAME_SIZE];
    uint16_t port;
    Address address;
    settings->proxy_resolves = strcasecmp(value, "proxy") == 0;
    if (!*value || settings->proxy_resolves)
        return 0;
    if (!host_port_parse(value, host, &port) || !address_parse(host, &address))
        return error_set(
            error, EINVAL,
            "resolver must be one address, such as 127.0.0.1:5353 or [::1]:53, or the word proxy, not \"%s\"", value);
    TEXT_FORMAT(settings->resolver, address_is_ipv4(&address) ? "%s:%d" : "[%s]:%d", host,
                port == ANY_PORT ? DNS_PORT : port);
    return 0;
}

/* Undoes a URL's %XX in place, and returns the new length. Any other "%" stands for itself. */
static size_t unescape(char *text)
{
    size_t length = 0;
    for (const char *at = text; *at; at++) {
        char byte = *at;
        if (byte == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            byte = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        text[length++] = byte;
    }
    return length;
}

static int read_credentials(char *text, NetworkSettings *settings, Error *error)
{
    const size_t length_max = (sizeof(settings->proxy_credentials) - 1) / 4 * 3;
    bool has_password = strchr(text, ':');
    size_t length = unescape(text);
    if (!has_password || length > length_max)
        return error_set(error, EINVAL, "proxy must have USER:PASSWORD before its \"@\", in at most %zu bytes",
                         length_max);
    sodium_bin2base64(settings->proxy_credentials, sizeof(settings->proxy_credentials), (const uint8_t *)text, length,
                      sodium_base64_VARIANT_ORIGINAL);
    return 0;
}

int config_read_proxy(const char *value, NetworkSettings *settings, Error *error)
{
    if (!*value)
        return 0;
    bool is_http = strncasecmp(value, "http://", strlen("http://")) == 0;
    AUTO_FREE char *authority = text_new("%s", is_http ? value + strlen("http://") : "");
    char *at_sign = strrchr(authority, '@');
    char *host = at_sign ? at_sign + 1 : authority;
    char *slash = strchr(host, '/');
    if (slash && !slash[1])
        *slash = '\0';
    if (!host_port_parse(host, settings->proxy_host, &settings->proxy_port) || settings->proxy_port == ANY_PORT)
        return error_set(error, EINVAL, "proxy must be http://HOST:PORT or http://USER:PASSWORD@HOST:PORT");
    if (!at_sign)
        return 0;
    *at_sign = '\0';
    return read_credentials(authority, settings, error);
}
