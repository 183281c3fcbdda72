#include "calls.h"

#include <inttypes.h>

#include "checks.h"

#define SURVIVES "an acknowledged success survives a crash"

static const char *const verb_names[] = {"create",       "fork",    "claim",        "save",    "amend",   "reset",
                                         "verify",       "close",   "run",          "end run", "setting", "revoke",
                                         "delete aside", "publish", "delete image", "pause",   "resume",  "ready"};
static const char *const outcome_names[REFUSAL_COUNT] = {
    "done",        "invalid",      "unauthenticated", "forbidden",   "suspended", "over quota",
    "over budget", "illegal ttl",  "not found",       "conflict",    "gone",      "too large",
    "overloaded",  "rate limited", "failed",          "unavailable",
};

static json_t *refused_settings; /* their names */
static TAILQ_HEAD(, Call) calls = TAILQ_HEAD_INITIALIZER(calls);

Call *call_new(Verb verb, const char *subject)
{
    static uint32_t count;
    Call *call = NEW(Call);
    call->verb = verb;
    TEXT_FORMAT(call->name, "%" PRIu32, ++count);
    TEXT_COPY(call->subject, subject);
    TEXT_COPY(call->receipt.workspace, DEFAULT_WORKSPACE);
    TEXT_COPY(call->receipt.key, call->name);
    TEXT_COPY(call->receipt.fingerprint, "-");
    static char changes[] = "{}";
    call->audit = (Audit){{.action = "change"}, changes};
    TEXT_COPY(call->audit.entry.subject, call->name);
    TAILQ_INSERT_TAIL(&calls, call, link);
    return call;
}

bool is_stored_awake(const char *desktop)
{
    return !sql_number("SELECT status IN ('paused', 'resuming') FROM resources WHERE id = ?1", desktop, NULL);
}

static bool record_is_stored(const Call *call, const LeaseRecord *record)
{
    if (call->verb == VERB_DELETE_IMAGE)
        return sql_number("SELECT status = 'closed' FROM resources WHERE id = ?1", record->id, NULL);
    /* Whatever closed it since, or took its network, may be stored already, or not yet. */
    if (call->verb != VERB_CLOSE && !lease_is_live(record))
        return sql_number("SELECT status != 'pending' FROM resources WHERE id = ?1", record->id, NULL);
    switch (call->verb) {
    case VERB_AMEND:
        return call_find(VERB_AMEND, record->id, call) ||
               sql_number("SELECT ttl FROM resources WHERE id = ?1 AND ?2 IN ('', network)", record->id,
                          record->desktop.network.rules) == record->ttl;
    case VERB_RESET:
        return sql_number("SELECT machine = ?2 FROM resources WHERE id = ?1", record->id, record->desktop.machine);
    case VERB_VERIFY:
        return sql_number("SELECT max(episode) FROM episodes WHERE desktop = ?1", record->id, NULL) ==
               record->desktop.episode.number;
    case VERB_CLOSE:
        return (record->kind == KIND_DESKTOP && !supervisor_find_lease(world.supervisor, record->id)->pause &&
                (world.last_commit_failed || world.faults.rows_are_rejected)) ||
               (record->kind == KIND_STATE && !record->state.size_bytes) ||
               sql_number("SELECT status = 'closed' FROM resources WHERE id = ?1", record->id, NULL);
    case VERB_PAUSE:
        return snapshot_find(record->desktop.pause.snapshot) &&
               sql_number("SELECT pause_snapshot = ?2 FROM resources WHERE id = ?1", record->id,
                          record->desktop.pause.snapshot);
    case VERB_RESUME:
        return !desktop_is_awake(supervisor_find_lease(world.supervisor, record->id)) || is_stored_awake(record->id);
    default:
        return sql_number("SELECT status NOT IN ('pending', 'closed') FROM resources WHERE id = ?1", record->id, NULL);
    }
}

static bool is_stored(const Call *call)
{
    switch (call->verb) {
    case VERB_CREATE:
    case VERB_FORK:
    case VERB_SAVE:
    case VERB_PUBLISH:
        return sql_number("SELECT answer = ?2 FROM receipts WHERE workspace = 'default' AND key = ?1", call->name,
                          call->first);
    case VERB_RUN:
        return sql_number("SELECT 1 FROM runs WHERE id = ?1", call->subject, NULL);
    case VERB_END_RUN:
        return sql_number("SELECT status != 'running' FROM runs WHERE id = ?1", call->subject, NULL);
    case VERB_SETTING:
    case VERB_REVOKE:
        return sql_number("SELECT 1 FROM audit WHERE subject = ?1 ORDER BY id DESC", call->name, NULL);
    default:
        return true;
    }
}

static void on_reply(void *context, const Outcome *outcome)
{
    Call *call = context;
    REQUIRE(!call->is_answered, "every request gets one reply", "a %s gets a second", verb_names[call->verb]);
    call->is_answered = true;
    call->answered_at_ms = supervisor_now_ms(world.supervisor);
    call->refusal = outcome->refusal ? *outcome->refusal : (Refusal){0};
    TEXT_COPY(call->first, outcome->count > 0 ? outcome->records[0]->id : "");
    const Excess *excess = &call->refusal.excess;
    bool is_empty = call->verb == VERB_CLAIM && !outcome->refusal && outcome->count == 0;
    happened("%s: %s", verb_names[call->verb], is_empty ? "none left" : outcome_names[call->refusal.code]);
    if (excess->limit)
        happened("refused by the %s's %s", level_names[excess->level], excess->limit);
    if (outcome->refusal && call->verb == VERB_SETTING) {
        refused_settings = refused_settings ? refused_settings : json_array();
        json_array_append_new(refused_settings, json_string(call->name));
    }
    if (outcome->refusal)
        return;

    REQUIRE(is_stored(call), SURVIVES, "a %s is not stored", verb_names[call->verb]);
    for (size_t i = 0; i < outcome->count; i++)
        REQUIRE(record_is_stored(call, outcome->records[i]), SURVIVES, "the %s of %s is not stored",
                verb_names[call->verb], outcome->records[i]->id);
}

static const char *answer(void *context, const Outcome *outcome)
{
    return outcome->records[0]->id;
}

Reply call_reply(Call *call)
{
    bool has_receipt =
        call->verb == VERB_CREATE || call->verb == VERB_FORK || call->verb == VERB_SAVE || call->verb == VERB_PUBLISH;
    return (Reply){on_reply, call, has_receipt ? &call->receipt : NULL, answer};
}

size_t calls_open(void)
{
    size_t count = 0;
    const Call *call;
    TAILQ_FOREACH (call, &calls, link)
        count += !call->is_answered;
    return count;
}

Call *call_find(Verb verb, const char *subject, const Call *except)
{
    Call *call;
    TAILQ_FOREACH (call, &calls, link)
        if (call != except && !call->is_answered && call->verb == verb && text_equal(call->subject, subject))
            break;
    return call;
}

Call *call_pick(void)
{
    Call *picked = NULL;
    int64_t seen = 0;
    Call *call;
    TAILQ_FOREACH (call, &calls, link)
        if (!call->is_answered && between(0, seen++) == 0)
            picked = call;
    return picked;
}

void call_withdraw(Call *call)
{
    supervisor_withdraw(world.supervisor, call, &(Refusal){.code = REFUSAL_UNAVAILABLE, .message = "it hung up"});
    if (call->is_answered)
        happened("withdrawn");
}

void calls_end_key(void *context, const char *key)
{
    Call *call;
    TAILQ_FOREACH (call, &calls, link)
        if (!call->is_answered && text_equal(call->key, key))
            call_withdraw(call);
}

static void forget(bool all)
{
    for (Call *call = TAILQ_FIRST(&calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (all || call->is_answered) {
            TAILQ_REMOVE(&calls, call, link);
            free(call);
        }
    }
}

void calls_forget(void)
{
    forget(false);
}

void calls_check_refused_settings(void)
{
    json_auto_t *names = refused_settings;
    refused_settings = NULL;
    AUTO_FREE char *list = json_dumps(names, 0);
    const char *stored =
        sql_text("SELECT subject FROM audit WHERE subject IN (SELECT value FROM json_each(?1))", list, NULL);
    REQUIRE(!*stored, "a setting that was refused is not stored", "call %s", stored);
}

void calls_lose_daemon(void)
{
    forget(true);
}

static Call *arrive(Verb verb, const Lease *subject, const Caller *caller)
{
    supervisor_catch_up(world.supervisor);
    Call *call = call_new(verb, subject ? lease_record(subject)->id : "");
    TEXT_COPY(call->key, caller ? caller->key : "");
    return call;
}

Call *send_start(const StartRequest *request)
{
    Call *call = arrive(request->parent ? VERB_FORK : VERB_CREATE, request->parent, &request->caller);
    supervisor_start(world.supervisor, request, call_reply(call));
    return call;
}

Call *send_amend(const Caller *caller, Lease *lease, const Terms *terms)
{
    Call *call = arrive(VERB_AMEND, lease, NULL);
    supervisor_amend(world.supervisor, caller, lease, terms, call_reply(call));
    return call;
}

Call *send_verify(Lease *desktop, json_t *scoring)
{
    Call *call = arrive(VERB_VERIFY, desktop, NULL);
    supervisor_verify(world.supervisor, desktop, scoring, call_reply(call));
    return call;
}

Call *send_close(Lease *lease)
{
    Call *call = arrive(VERB_CLOSE, lease, NULL);
    supervisor_close(world.supervisor, &lease, 1, call_reply(call));
    REQUIRE(!lease_is_live(lease_record(lease)) || (lease->record.kind == KIND_STATE && call->refusal.code),
            "a close frees its slot", "%s lives on", call->subject);
    return call;
}

Call *send_pause(Lease *desktop)
{
    Call *call = arrive(VERB_PAUSE, desktop, NULL);
    supervisor_pause(world.supervisor, desktop, call_reply(call));
    return call;
}

Call *send_resume(Lease *desktop, int64_t wait_ms)
{
    Call *call = arrive(VERB_RESUME, desktop, NULL);
    supervisor_resume(world.supervisor, desktop, wait_ms, PRIORITY_INTERACTIVE, call_reply(call));
    return call;
}

Call *send_ready(Workspace *workspace, const char *image, int64_t count)
{
    Call *call = arrive(VERB_READY, NULL, NULL);
    supervisor_keep_ready(world.supervisor, workspace, image, count, call_reply(call));
    return call;
}

Call *send_save(const Caller *caller, Lease *desktop, int64_t ttl)
{
    Call *call = arrive(VERB_SAVE, desktop, caller);
    supervisor_save(world.supervisor, caller, desktop, &(Terms){.ttl = &ttl, .labels = "{}"}, call_reply(call));
    return call;
}

Call *send_publish(const Caller *caller, Lease *desktop, const char *name)
{
    Call *call = arrive(VERB_PUBLISH, desktop, caller);
    supervisor_publish(world.supervisor, caller, desktop, name, call_reply(call));
    return call;
}

Call *send_image_deletion(const Workspace *workspace, Role role, const char *name)
{
    Call *call = arrive(VERB_DELETE_IMAGE, NULL, NULL);
    supervisor_delete_image(world.supervisor, workspace, role, name, NULL, call_reply(call));
    return call;
}

Call *send_run(RunRequest *request)
{
    Call *call = arrive(VERB_RUN, NULL, &request->caller);
    id_new(ID_RUN, request->id);
    TEXT_COPY(call->subject, request->id);
    supervisor_begin_run(world.supervisor, request, call_reply(call));
    return call;
}

Call *send_claim(const Caller *caller, const char *run, int64_t wait_ms)
{
    Call *call = arrive(VERB_CLAIM, NULL, caller);
    supervisor_claim(world.supervisor, caller, run, wait_ms, call_reply(call));
    return call;
}

Call *send_workspace(const WorkspaceRecord *record, const int64_t *credit_micros)
{
    Call *call = arrive(VERB_SETTING, NULL, NULL);
    if (supervisor_find_workspace(world.supervisor, record->name))
        supervisor_change_workspace(world.supervisor, ROLE_OPERATOR, record, credit_micros, &call->audit,
                                    call_reply(call));
    else
        supervisor_add_workspace(world.supervisor, record, 0, &call->audit, call_reply(call));
    return call;
}

Call *send_key(KeyRecord *key)
{
    Call *call = arrive(VERB_SETTING, NULL, NULL);
    id_new(ID_KEY, key->id);
    TEXT_COPY(key->secret_hash, "-");
    key->created_at_ms = supervisor_now_ms(world.supervisor);
    supervisor_add_key(world.supervisor, key, &call->audit, call_reply(call));
    return call;
}

Call *send_prices(const Prices *prices)
{
    Call *call = arrive(VERB_SETTING, NULL, NULL);
    supervisor_set_prices(world.supervisor, prices, &call->audit, call_reply(call));
    return call;
}

Call *send_adjustment(const char *workspace, int64_t at_ms, int64_t micros)
{
    Call *call = arrive(VERB_SETTING, NULL, NULL);
    LedgerRow row = {
        .kind = KIND_ADJUSTMENT, .start_ms = at_ms, .end_ms = at_ms, .price_version = 1, .amount_micros = micros};
    TEXT_COPY(row.workspace, workspace);
    supervisor_adjust(world.supervisor, &row, &call->audit, call_reply(call));
    return call;
}
