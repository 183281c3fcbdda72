/* libcurl cannot hand over a connection after an upgrade, so this one request is made on a bare socket. */
#include "client.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <deskd/memory.h>
#include <deskd/text.h>

enum {
    ANSWER_MAX = 16 * 1024
};

static int send_request(const Client *client, const char *path, Error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    TEXT_COPY(address.sun_path, client->socket);
    AUTO_FREE char *query = client->workspace ? text_new("?workspace=%s", client->workspace) : text_new("%s", "");
    AUTO_FREE char *key = client->key ? text_new("Authorization: Bearer %s\r\n", client->key) : text_new("%s", "");
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        dprintf(fd, "GET %s%s HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n%s\r\n", path,
                query, key) < 0)
        return error_from_errno(error, "cannot reach deskd at %s", client->socket);
    return take_fd(&fd);
}

int client_upgrade(const Client *client, const char *path, int *fd, Response *response, Error *error)
{
    *fd = -1;
    AUTO_CLOSE int connection = send_request(client, path, error);
    if (connection < 0)
        return connection;

    /* A byte at a time, since what follows the headers is the caller's. */
    char head[ANSWER_MAX] = "";
    for (size_t size = 0; !strstr(head, "\r\n\r\n"); size++)
        if (size == sizeof(head) - 1 || read(connection, head + size, 1) != 1)
            return error_set(error, EIO, "no whole answer from deskd at %s", client->socket);
    response->status = strtol(head + strcspn(head, " "), NULL, 10);
    if (response->status == 101)
        *fd = take_fd(&connection);
    else
        response->json = json_loadfd(connection, JSON_DISABLE_EOF_CHECK, NULL);
    return 0;
}
