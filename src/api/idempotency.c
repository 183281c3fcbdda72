#include "idempotency.h"

#include <errno.h>
#include <string.h>

#include "lookup.h"

#define HEADER "Idempotency-Key"

/* The requests under one key are a group in the index, and it is the turn of the first. */
typedef struct KeyedRequest {
    Receipt receipt; /* first, so that the request's pointer to it leads here */
    IndexEntry entry;
    Request *request;
    Handler proceed;
    const char *key;
    bool withdraws;
    Receipt found;
    char *found_answer;
    Refusal trouble; /* why nothing could be recorded when the look-up began */
} KeyedRequest;

static void check_key(Request *request, Fields *header, void *values)
{
    const char *key = ((KeyedRequest *)values)->key;
    if (key && (!*key || strlen(key) >= TITLE_SIZE))
        field_refuse(header, HEADER, "must be 1 to %d bytes long", TITLE_SIZE - 1);
}

const Field idempotency_headers[] = {
    {HEADER, "The same key and request give the first success again for 24 h; another request under it is 409", TEXT(0),
     AT(KeyedRequest, key), .place = IN_HEADER, .then = check_key, .schema = "{'minLength': 1, 'maxLength': 255}"},
    {"Idempotency-Withdraw",
     "`true` on a repeat, from a client that gives up: takes the first request out of the queue, and gives its success "
     "or else 404. It starts nothing",
     BOOLEAN, AT(KeyedRequest, withdraws), .place = IN_HEADER},
    {END},
};

static bool is_repeat_of(const KeyedRequest *keyed, const Receipt *first)
{
    if (text_equal(first->fingerprint, keyed->receipt.fingerprint))
        return true;
    respond_error(keyed->request, REFUSAL_CONFLICT, "this " HEADER " was used for another request. Send a new key.");
    return false;
}

static int find_receipt(Store *reader, void *job, Error *error)
{
    KeyedRequest *keyed = job;
    return store_find_receipt(reader, &keyed->found, &keyed->found_answer, error);
}

static void on_receipt_found(void *job, const Error *error)
{
    KeyedRequest *keyed = job;
    AUTO_FREE char *answer = keyed->found_answer;
    if (error && keyed->trouble.code)
        respond_refusal(keyed->request, &keyed->trouble);
    else if (error && error->code == ENOENT && keyed->withdraws)
        respond_error(keyed->request, REFUSAL_NOT_FOUND, "nothing was made under this " HEADER ".");
    else if (error && error->code == ENOENT)
        keyed->proceed(keyed->request);
    else if (error)
        respond_error(keyed->request, REFUSAL_UNAVAILABLE, "%s", error->message);
    else if (is_repeat_of(keyed, &keyed->found))
        respond_text(keyed->request, answer);
}

static void look_for_receipt(KeyedRequest *keyed)
{
    Request *request = keyed->request;
    supervisor_catch_up(request->supervisor);
    supervisor_takes_changes(request->supervisor, &keyed->trouble);
    keyed->found = keyed->receipt;
    keyed->found.created_at_ms = request_now_ms(request) - RECEIPT_LIFE_MS;
    store_read(request->api->parts.store, READ_LOOKUP, find_receipt, on_receipt_found, keyed);
}

/* Only the first is ever answered: nothing cuts a request that waits for its turn. */
static void end_turn(Request *request)
{
    KeyedRequest *keyed = (KeyedRequest *)request->receipt;
    KeyedRequest *next = index_next(&keyed->entry);
    index_remove(&keyed->entry);
    if (next)
        look_for_receipt(next);
}

static void wait_for_turn(KeyedRequest *keyed)
{
    static const Refusal withdrawn = {.code = REFUSAL_CONFLICT, .message = "its client withdrew this request."};
    Request *request = keyed->request;
    TEXT_COPY(keyed->receipt.workspace, request_workspace(request));
    TEXT_COPY(keyed->receipt.key, keyed->key);
    /* Spacing and the order of members do not make a request another one. */
    AUTO_FREE char *body = memory_checked(json_dumps(request->body.object, JSON_COMPACT | JSON_SORT_KEYS));
    AUTO_FREE char *text = text_new("%s %s %s", request->route->path, request->argument, body);
    id_fingerprint(text, keyed->receipt.fingerprint);

    AUTO_FREE char *name = text_new("%s %s", keyed->receipt.workspace, keyed->key);
    KeyedRequest *first = index_first(&request->api->idempotency_keys, name);
    if (first && !is_repeat_of(keyed, &first->receipt))
        return;
    index_add(&request->api->idempotency_keys, name, &keyed->entry, keyed);
    request->receipt = &keyed->receipt;
    request->on_finish = end_turn;
    if (!first) {
        look_for_receipt(keyed);
    } else if (keyed->withdraws) {
        first->request->is_abandoned = true;
        supervisor_withdraw(request->supervisor, first->request, &withdrawn);
    }
}

void idempotency_check(Request *request, Handler proceed)
{
    KeyedRequest *keyed = request_allocate(request, sizeof(KeyedRequest));
    keyed->request = request;
    keyed->proceed = proceed;
    form_read(request, &request->query, idempotency_headers, keyed);
    if (request->refusal.code)
        respond_refusal(request, &request->refusal);
    else if (keyed->key)
        wait_for_turn(keyed);
    else
        proceed(request);
}
