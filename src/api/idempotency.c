/* Idempotency-Key. One request at a time holds the claim to a key, and looks for its receipt; a repeat waits for the
 * claim and then finds the receipt, or finds none because the first failed and so runs itself. The supervisor commits a
 * receipt together with the success that it describes.
 *
 * A client that gives up on a request repeats it with Idempotency-Withdraw, to learn what it must close. Such a repeat
 * takes the first out of the queue, and never runs itself. */
#include "request.h"

#include <errno.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/queries.h>

#define HEADER "Idempotency-Key"
#define WITHDRAW_HEADER "Idempotency-Withdraw"

typedef struct ReceiptLookup {
    Request *request;
    Receipt receipt;
    char *answer;
    Refusal trouble; /* while commits fail, the receipt may be among those that wait */
} ReceiptLookup;

/* Spacing and the order of members do not make a request another one. */
static void take_fingerprint(Request *request)
{
    AUTO_FREE char *body = memory_checked(json_dumps(request->body.object, JSON_COMPACT | JSON_SORT_KEYS));
    AUTO_FREE char *text = text_new("%s %s %s", request->route->path, request->arguments[0], body);
    id_fingerprint(text, request->receipt.fingerprint);
}

static Request *find_claim(const Request *request, Claim claim)
{
    Request *other;
    TAILQ_FOREACH (other, &request->api->requests, link)
        if (other->claim == claim && other->workspace == request->workspace &&
            text_equal(other->receipt.key, request->receipt.key))
            break;
    return other;
}

static bool is_repeat_of(Request *request, const Receipt *first)
{
    if (text_equal(first->fingerprint, request->receipt.fingerprint))
        return true;
    respond_error(request, REFUSAL_CONFLICT, "this " HEADER " was used for another request. Send a new key.");
    return false;
}

static int find_receipt(Store *reader, void *job, Error *error)
{
    ReceiptLookup *lookup = job;
    return store_find_receipt(reader, &lookup->receipt, &lookup->answer, error);
}

static void on_receipt_found(void *job, const Error *error)
{
    AUTO_FREE ReceiptLookup *lookup = job;
    AUTO_FREE char *answer = lookup->answer;
    if (error && lookup->trouble.code)
        respond_refusal(lookup->request, &lookup->trouble, NULL);
    else if (error && error->code == ENOENT && request_header(lookup->request, WITHDRAW_HEADER))
        respond_error(lookup->request, REFUSAL_NOT_FOUND, "nothing was made under this " HEADER ".");
    else if (error && error->code == ENOENT)
        request_proceed(lookup->request);
    else if (error)
        respond_error(lookup->request, REFUSAL_UNAVAILABLE, "%s", error->message);
    else if (is_repeat_of(lookup->request, &lookup->receipt))
        respond_answer(lookup->request, answer);
}

static void take_claim(Request *request)
{
    request->claim = CLAIM_HELD;
    supervisor_catch_up(request->supervisor);
    ReceiptLookup *lookup = NEW(ReceiptLookup);
    lookup->request = request;
    lookup->receipt = request->receipt;
    supervisor_takes_changes(request->supervisor, &lookup->trouble);
    lookup->receipt.created_at_ms = supervisor_now_ms(request->supervisor) - RECEIPT_LIFE_MS;
    store_read(request->api->parts.store, READ_LOOKUP, find_receipt, on_receipt_found, lookup);
}

static void await_claim(Request *request, Request *first)
{
    static const Refusal withdrawn = {.code = REFUSAL_CONFLICT, .message = "its client withdrew this request."};
    request->claim = CLAIM_AWAITED;
    if (request_header(request, WITHDRAW_HEADER)) {
        first->is_abandoned = true;
        supervisor_withdraw(request->supervisor, first, &withdrawn);
    }
}

void idempotency_check(Request *request)
{
    const char *key = request_header(request, HEADER);
    if (!key) {
        request_proceed(request);
        return;
    }
    if (!*key || strlen(key) >= sizeof(request->receipt.key)) {
        field_refuse(&request->body, HEADER, "must be 1 to %zu bytes long", sizeof(request->receipt.key) - 1);
        respond_refusal(request, &request->refusal, NULL);
        return;
    }

    TEXT_COPY(request->receipt.workspace, workspace_record(request->workspace)->name);
    TEXT_COPY(request->receipt.key, key);
    take_fingerprint(request);
    Request *first = find_claim(request, CLAIM_HELD);
    if (!first)
        take_claim(request);
    else if (is_repeat_of(request, &first->receipt))
        await_claim(request, first);
}

void idempotency_release(Request *request)
{
    Request *next = request->claim == CLAIM_HELD ? find_claim(request, CLAIM_AWAITED) : NULL;
    request->claim = CLAIM_NONE;
    if (next)
        take_claim(next);
}
