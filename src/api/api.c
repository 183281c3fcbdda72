/* The Api's own life, and its two servers. Keys and tokens cross the TCP one, so that is either encrypted or confined
 * to this host. */
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include <deskd/log.h>

#include "auth/auth.h"
#include "dispatch.h"
#include "respond.h"
#include "routes/events.h"

enum {
    LOCAL_CONNECTIONS_MAX = 4096,
    REMOTE_CONNECTIONS_MAX = 2048,
};

static int open_server(Api *api, HttpSettings settings, HttpServer **server, Error *error)
{
    settings.connections_per_source = &api->parts.rates->connections_per_source;
    settings.context = api;
    settings.begin = dispatch_begin;
    settings.cancel = dispatch_cancel;
    settings.release = request_free;
    return http_server_new(api->parts.event, &settings, server, error);
}

int api_new(const ApiParts *parts, Api **api, Error *error)
{
    Api *self = NEW(Api);
    self->parts = *parts;
    self->links = memory_zeroed(SIGN_IN_LINKS_MAX, sizeof(SignInLink));
    if (open_server(self, (HttpSettings){.connections_max = LOCAL_CONNECTIONS_MAX}, &self->local, error) < 0) {
        api_free(self);
        return -error->code;
    }
    supervisor_observe(parts->supervisor, (Observer){events_on_stored, auth_on_key_ended, self});
    *api = self;
    return 0;
}

int api_listen(Api *api, int fd, Error *error)
{
    return http_server_listen(api->local, fd, error);
}

void api_stop(Api *api)
{
    static const Refusal why = {.code = REFUSAL_UNAVAILABLE,
                                .message = "deskd is stopping and has cut this request short."};
    api->is_stopping = true;
    http_server_stop_listening(api->local);
    http_server_stop_listening(api->remote);
    request_cut_all(&api->requests, "", &why);
    /* While the guests can still be told to let go of what viewers hold down. */
    grants_clear(api);
}

bool api_is_settled(const Api *api)
{
    return http_server_is_settled(api->local) && http_server_is_settled(api->remote);
}

void api_free(Api *api)
{
    if (!api)
        return;
    http_server_free(api->local);
    http_server_free(api->remote);
    supervisor_observe(api->parts.supervisor, (Observer){0});
    grants_clear(api);
    free(api->links);
    free(api);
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
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){true}, sizeof(int));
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

static int open_remote_server(Api *api, const RemoteConfig *config, const char *host, Error *error)
{
    api->has_tls = *config->tls_key;
    if (!*config->tls_certificate != !*config->tls_key)
        return error_set(error, EINVAL, "tls_certificate and tls_key must be set together");
    if (!api->has_tls && !host_is_loopback(host))
        return error_set(error, EINVAL,
                         "listen = %s would send keys over the network in the clear. Set tls_certificate and tls_key "
                         "under [api], or listen on 127.0.0.1",
                         config->listen);

    AUTO_FREE char *certificate = NULL;
    AUTO_FREE char *key = NULL;
    if (api->has_tls &&
        (read_pem(config->tls_certificate, &certificate, error) < 0 || read_pem(config->tls_key, &key, error) < 0))
        return -error->code;
    HttpSettings settings = {.certificate = certificate, .key = key, .connections_max = REMOTE_CONNECTIONS_MAX};
    int result = open_server(api, settings, &api->remote, error);
    return result == -EINVAL
               ? error_set(error, EINVAL, "tls_certificate and tls_key are not a PEM certificate and its key")
               : result;
}

int api_listen_remote(Api *api, const RemoteConfig *config, Error *error)
{
    if (!*config->listen)
        return 0;
    char host[URL_SIZE];
    char port[NI_MAXSERV];
    host_of(config->listen, host);
    TEXT_COPY(port, strrchr(config->listen, ':') + 1);
    if (open_remote_server(api, config, host, error) < 0)
        return -error->code;
    int fd = listen_on(host, port, error);
    if (fd < 0 || http_server_listen(api->remote, fd, error) < 0)
        return -error->code;

    if (text_equal(host, "0.0.0.0") || text_equal(host, "::"))
        gethostname(host, sizeof(host));
    const char *scheme = api->has_tls ? "https" : "http";
    TEXT_FORMAT(api->url, strchr(host, ':') ? "%s://[%s]:%s" : "%s://%s:%s", scheme, host, port);
    log_message(LOG_INFO, "listening on %s", api->url);
    if (*config->public_url)
        TEXT_COPY(api->url, config->public_url);
    return 0;
}
