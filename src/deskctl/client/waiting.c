#include "waiting.h"

#include <string.h>

#include <deskd/id.h>
#include <deskd/memory.h>
#include <deskd/text.h>

#include "output/output.h"

enum {
    ASKING_TIMEOUT_MS = 2000
};

/* What waits on behalf of the request for `path`: its place in the queue, or for a claim its run. NULL if that cannot
 * be learnt, which is no reason to fail the request itself. */
static json_t *find_waiter(const Client *client, const char *path)
{
    char id[NAME_SIZE] = "";
    sscanf(path, "/v1/%*[^/]/%63[^/]", id);
    bool claims = text_equal(strrchr(path, '/'), "/claim");
    bool resumes = text_equal(strrchr(path, '/'), "/resume");
    AUTO_FREE char *asked = claims ? text_new("/v1/runs/%s", id) : text_new("/v1/queue");
    json_auto_t *query = claims    ? NULL
                         : resumes ? json_pack("{ss}", "source", id)
                                   : json_pack("{ss}", "idempotency_key", client->idempotency_key);

    Client asker = {client->socket, client->key, client->workspace, .timeout_ms = ASKING_TIMEOUT_MS};
    AUTO_RESPONSE Response response = {0};
    client_transfer(&asker, "GET", asked, query, NULL, &response, &(Error){0});
    curl_easy_cleanup(asker.curl);
    return json_incref(claims ? response.json : json_array_get(json_object_get(response.json, "items"), 0));
}

static void tell_if_new(const Client *client, const char *path)
{
    static char told[ERROR_MESSAGE_SIZE];
    json_auto_t *waiter = find_waiter(client, path);
    const char *reason = field_text(waiter, "waiting_reason");
    /* A run that waits for a worker is not what keeps this worker waiting. */
    if (*reason && !text_equal(reason, told) && !text_equal(field_text(waiter, "waiting_cause"), "worker"))
        notice("waiting for %s", TEXT_COPY(told, reason));
}

void waiting_tell(Client *client)
{
    /* The key is what tells this start from the others in the queue. */
    static char key[NAME_SIZE];
    char random[ID_SIZE];
    id_new(ID_DESKTOP, random);
    if (!client->idempotency_key)
        client->idempotency_key = TEXT_FORMAT(key, "deskctl-%s", random);
    client->on_delay = tell_if_new;
}
