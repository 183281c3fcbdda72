#include "idempotency.h"

#include <errno.h>
#include <string.h>

#include "lookup.h"

#define HEADER "Idempotency-Key"

/* The claims to one key are a group in the index, and the first of them holds it. */
typedef struct Claim {
    Receipt receipt; /* first, so that the request's pointer to it leads here */
    IndexEntry entry;
    Request *request;
    Handler proceed;
    const char *key;
    const char *withdraws;
    Receipt found;
    char *found_answer;
    Refusal trouble; /* while commits fail, the receipt may be among those that wait */
} Claim;

static void check_key(Request *request, Fields *header, void *values)
{
    const char *key = ((Claim *)values)->key;
    if (key && (!*key || strlen(key) >= TITLE_SIZE))
        field_refuse(header, HEADER, "must be 1 to %d bytes long", TITLE_SIZE - 1);
}

const Field idempotency_headers[] = {
    {HEADER, "The same key and request give the first success again for 24 h; another request under it is 409", TEXT(0),
     AT(Claim, key), .place = IN_HEADER, .then = check_key, .schema = "{'minLength': 1, 'maxLength': 255}"},
    {"Idempotency-Withdraw",
     "`true` on a repeat, from a client that gives up: takes the first request out of the queue, and gives its success "
     "or else 404. It starts nothing",
     TEXT(0), AT(Claim, withdraws), .place = IN_HEADER},
    {END},
};

static bool is_repeat_of(const Claim *claim, const Receipt *first)
{
    if (text_equal(first->fingerprint, claim->receipt.fingerprint))
        return true;
    respond_error(claim->request, REFUSAL_CONFLICT, "this " HEADER " was used for another request. Send a new key.");
    return false;
}

static int find_receipt(Store *reader, void *job, Error *error)
{
    Claim *claim = job;
    return store_find_receipt(reader, &claim->found, &claim->found_answer, error);
}

static void on_receipt_found(void *job, const Error *error)
{
    Claim *claim = job;
    AUTO_FREE char *answer = claim->found_answer;
    if (error && claim->trouble.code)
        respond_refusal(claim->request, &claim->trouble);
    else if (error && error->code == ENOENT && claim->withdraws)
        respond_error(claim->request, REFUSAL_NOT_FOUND, "nothing was made under this " HEADER ".");
    else if (error && error->code == ENOENT)
        claim->proceed(claim->request);
    else if (error)
        respond_error(claim->request, REFUSAL_UNAVAILABLE, "%s", error->message);
    else if (is_repeat_of(claim, &claim->found))
        respond_text(claim->request, answer);
}

static void look_for_receipt(Claim *claim)
{
    Request *request = claim->request;
    supervisor_catch_up(request->supervisor);
    supervisor_takes_changes(request->supervisor, &claim->trouble);
    claim->found = claim->receipt;
    claim->found.created_at_ms = request_now_ms(request) - RECEIPT_LIFE_MS;
    store_read(request->api->parts.store, READ_LOOKUP, find_receipt, on_receipt_found, claim);
}

/* Only the holder is ever answered: nothing cuts a request that waits here. */
static void pass_claim_on(Request *request)
{
    Claim *claim = (Claim *)request->receipt;
    Claim *next = index_next(&claim->entry);
    index_remove(&claim->entry);
    if (next)
        look_for_receipt(next);
}

static void join_claims(Claim *claim)
{
    static const Refusal withdrawn = {.code = REFUSAL_CONFLICT, .message = "its client withdrew this request."};
    Request *request = claim->request;
    TEXT_COPY(claim->receipt.workspace, request_workspace(request));
    TEXT_COPY(claim->receipt.key, claim->key);
    /* Spacing and the order of members do not make a request another one. */
    AUTO_FREE char *body = memory_checked(json_dumps(request->body.object, JSON_COMPACT | JSON_SORT_KEYS));
    AUTO_FREE char *text = text_new("%s %s %s", request->route->path, request->argument, body);
    id_fingerprint(text, claim->receipt.fingerprint);

    AUTO_FREE char *name = text_new("%s %s", claim->receipt.workspace, claim->key);
    Claim *holder = index_first(&request->api->claims, name);
    if (holder && !is_repeat_of(claim, &holder->receipt))
        return;
    index_add(&request->api->claims, name, &claim->entry, claim);
    request->receipt = &claim->receipt;
    request->on_finish = pass_claim_on;
    if (!holder) {
        look_for_receipt(claim);
    } else if (claim->withdraws) {
        holder->request->is_abandoned = true;
        supervisor_withdraw(request->supervisor, holder->request, &withdrawn);
    }
}

void idempotency_check(Request *request, Handler proceed)
{
    Claim *claim = request_allocate(request, sizeof(Claim));
    claim->request = request;
    claim->proceed = proceed;
    form_read(request, &request->query, idempotency_headers, claim);
    if (request->refusal.code)
        respond_refusal(request, &request->refusal);
    else if (claim->key)
        join_claims(claim);
    else
        proceed(request);
}
