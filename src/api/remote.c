/* The TCP listener. Keys and tokens cross it, so it is either encrypted or confined to this host. */
#include "request.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include <deskd/log.h>
#include <deskd/memory.h>

enum {
    KEEPALIVE_IDLE_S = 60,
    KEEPALIVE_INTERVAL_S = 10,
};

/* The HOST of "HOST", "HOST:PORT" or "[HOST]:PORT", with any path after it. */
static char *host_of(const char *authority, char host[URL_SIZE])
{
    bool bracketed = *authority == '[';
    authority += bracketed;
    return text_format(host, URL_SIZE, "%.*s", (int)strcspn(authority, bracketed ? "]" : ":/"), authority);
}

static bool is_loopback(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    return strcasecmp(host, "localhost") == 0 ||
           (inet_pton(AF_INET, host, &v4) == 1 && ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) ||
           (inet_pton(AF_INET6, host, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
}

bool request_names_this_host(const Request *request)
{
    /* No browser reaches the Unix socket, and under TLS the certificate has settled the name. */
    if (!request_is_remote(request) || request->server->has_tls)
        return true;
    const char *header = request_header(request, MHD_HTTP_HEADER_HOST);
    char given[URL_SIZE];
    char ours[URL_SIZE];
    host_of(header ? header : "", given);
    return is_loopback(given) || strcasecmp(given, host_of(strstr(request->api->url, "//") + 2, ours)) == 0;
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof(value));
}

static void free_addresses(struct addrinfo **addresses)
{
    if (*addresses)
        freeaddrinfo(*addresses);
}

/* Gives the `port` that it got, which matters when 0 was asked for. */
static int listen_on(const char *host, char port[NI_MAXSERV], Error *error)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    __attribute__((cleanup(free_addresses))) struct addrinfo *address = NULL;
    if (getaddrinfo(strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host, port, &hints, &address) != 0)
        return error_set(error, EINVAL, "listen must hold an IP address, such as 127.0.0.1 or [::1], not \"%s\"", host);

    AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
    /* Connections inherit these, so a client that vanishes does not keep its desktop in use. */
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, true);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
    if (fd < 0 || bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, address->ai_addr, &address->ai_addrlen) < 0)
        return error_from_errno(error, "cannot listen on port %s of %s", port, host);
    getnameinfo(address->ai_addr, address->ai_addrlen, NULL, 0, port, NI_MAXSERV, NI_NUMERICSERV);
    return take_fd(&fd);
}

static int read_pem(const char *path, char **text, Error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_from_errno(error, "cannot read %s", path);
    size_t capacity = 0;
    bool has_text = getdelim(text, &capacity, '\0', file) > 0;
    fclose(file);
    return has_text ? 0 : error_set(error, EINVAL, "%s is not a PEM file", path);
}

static int open_server(Api *api, const RemoteConfig *config, const char *host, Error *error)
{
    if (!*config->tls_certificate != !*config->tls_key)
        return error_set(error, EINVAL, "tls_certificate and tls_key must be set together");
    if (!*config->tls_key && !is_loopback(host))
        return error_set(error, EINVAL,
                         "listen = %s would send keys over the network in the clear. Set tls_certificate and tls_key "
                         "under [api], or listen on 127.0.0.1",
                         config->listen);

    AUTO_FREE char *certificate = NULL;
    AUTO_FREE char *key = NULL;
    if (*config->tls_key &&
        (read_pem(config->tls_certificate, &certificate, error) < 0 || read_pem(config->tls_key, &key, error) < 0))
        return -error->code;
    return server_open(&api->remote, api, certificate, key, error);
}

int api_listen_remote(Api *api, const RemoteConfig *config, Error *error)
{
    if (!*config->listen)
        return 0;
    char host[URL_SIZE];
    char port[NI_MAXSERV];
    host_of(config->listen, host);
    TEXT_COPY(port, strrchr(config->listen, ':') + 1);
    if (open_server(api, config, host, error) < 0)
        return -error->code;
    int fd = listen_on(host, port, error);
    if (fd < 0 || listener_add(&api->remote, fd, error) < 0)
        return -error->code;

    if (text_equal(host, "0.0.0.0") || text_equal(host, "::"))
        gethostname(host, sizeof(host));
    const char *scheme = api->remote.has_tls ? "https" : "http";
    TEXT_FORMAT(api->url, strchr(host, ':') ? "%s://[%s]:%s" : "%s://%s:%s", scheme, host, port);
    log_message(LOG_INFO, "listening on %s", api->url);
    if (*config->public_url)
        TEXT_COPY(api->url, config->public_url);
    return 0;
}
