#include <deskd/records.h>

const char *const kind_names[] = {
    [KIND_DESKTOP] = "desktop",       [KIND_STATE] = "state",
    [KIND_IMAGE] = "image",           [KIND_ADJUSTMENT] = "adjustment",
    [KIND_CLEAN_COPY] = "clean_copy", [KIND_CAPTURE] = "capture",
    [KIND_PAUSE] = "pause",           NULL,
};

const char *const invalid_cause_names[] = {
    [INVALID_NONE] = "", [INVALID_CHECKER] = "checker", [INVALID_GUEST] = "guest", [INVALID_HOST] = "host", NULL,
};

const char *const frozen_cause_names[] = {
    [FROZEN_NONE] = "",
    [FROZEN_HOST_DISK] = "host_disk",
    [FROZEN_DISK_LIMIT] = "disk_limit",
    NULL,
};

const char *const on_idle_names[] = {[ON_IDLE_CLOSE] = "close", [ON_IDLE_PAUSE] = "pause", NULL};

const char *const pause_cause_names[] = {
    [PAUSE_NONE] = "", [PAUSE_CLIENT] = "client", [PAUSE_IDLE] = "idle", [PAUSE_SHUTDOWN] = "shutdown", NULL,
};

const char *const status_names[] = {
    [STATUS_RESERVED] = "reserved", [STATUS_PENDING] = "pending",
    [STATUS_READY] = "ready",       [STATUS_PAUSING] = "pausing",
    [STATUS_PAUSED] = "paused",     [STATUS_RESUMING] = "resuming",
    [STATUS_CLOSED] = "closed",     NULL,
};

const char *const close_cause_names[] = {
    [CLOSE_NONE] = "",
    [CLOSE_CLIENT] = "client",
    [CLOSE_TTL] = "ttl",
    [CLOSE_IDLE] = "idle",
    [CLOSE_BUDGET] = "budget",
    [CLOSE_SUSPENDED] = "suspended",
    [CLOSE_RUN] = "run",
    [CLOSE_FAILURE] = "failure",
    [CLOSE_PAUSE_TTL] = "pause_ttl",
    NULL,
};

static const StatusRow status_rows[][STATUS_COUNT] = {
    [KIND_DESKTOP][STATUS_RESERVED] = {"starting", SLOT_NONE, false, BILLED_FOR_NOTHING},
    [KIND_DESKTOP][STATUS_PENDING] = {"starting", SLOT_DESKTOP, true, BILLED_FOR_MACHINE},
    [KIND_DESKTOP][STATUS_READY] = {"running", SLOT_DESKTOP, true, BILLED_FOR_MACHINE},
    [KIND_DESKTOP][STATUS_PAUSING] = {"pausing", SLOT_DESKTOP, true, BILLED_FOR_MACHINE},
    [KIND_DESKTOP][STATUS_PAUSED] = {"paused", SLOT_NONE, false, BILLED_FOR_STORAGE},
    [KIND_DESKTOP][STATUS_RESUMING] = {"resuming", SLOT_DESKTOP, true, BILLED_FOR_MACHINE},
    [KIND_DESKTOP][STATUS_CLOSED] = {"closed", SLOT_NONE, false, BILLED_FOR_NOTHING},
    [KIND_STATE][STATUS_RESERVED] = {"saving", SLOT_NONE, false, BILLED_FOR_NOTHING},
    [KIND_STATE][STATUS_PENDING] = {"saving", SLOT_STATE, false, BILLED_FOR_STORAGE},
    [KIND_STATE][STATUS_READY] = {"saved", SLOT_STATE, false, BILLED_FOR_STORAGE},
    [KIND_STATE][STATUS_CLOSED] = {"closed", SLOT_NONE, false, BILLED_FOR_NOTHING},
    [KIND_IMAGE][STATUS_RESERVED] = {"publishing", SLOT_NONE, false, BILLED_FOR_NOTHING},
    [KIND_IMAGE][STATUS_PENDING] = {"publishing", SLOT_IMAGE, false, BILLED_FOR_STORAGE},
    [KIND_IMAGE][STATUS_READY] = {"published", SLOT_IMAGE, false, BILLED_FOR_STORAGE},
    [KIND_IMAGE][STATUS_CLOSED] = {"closed", SLOT_NONE, false, BILLED_FOR_NOTHING},
};

const StatusRow *status_row(Kind kind, Status status)
{
    return &status_rows[kind][status];
}

const StatusRow *lease_status(const LeaseRecord *record)
{
    return status_row(record->kind, record->status);
}

bool lease_is_live(const LeaseRecord *record)
{
    return record->status != STATUS_RESERVED && record->status != STATUS_CLOSED;
}

bool lease_has_pause(const LeaseRecord *record)
{
    return record->status == STATUS_PAUSING || record->status == STATUS_PAUSED || record->status == STATUS_RESUMING;
}

bool kind_is_stored(Kind kind)
{
    return kind == KIND_STATE || kind == KIND_IMAGE || kind == KIND_CAPTURE || kind == KIND_PAUSE;
}

ImageFiles image_files_of(const Image *built)
{
    ImageFiles files = {0};
    TEXT_COPY(files.built_name, built->name);
    TEXT_COPY(files.built_for, built->workspace);
    TEXT_COPY(files.build_id, built->id);
    return files;
}

bool image_is_published(const char *image_id, const ImageFiles *files)
{
    return !text_equal(image_id, files->build_id);
}

bool lease_can_have_network(const LeaseRecord *record, const Network *network, Refusal *refusal)
{
    const ImageFiles *files = &record->image_files;
    return !*network->rules || record->has_network_device ||
           refuse(refusal, REFUSAL_CONFLICT,
                  "this build of image \"%s\" has no network device, and nor has any desktop or state made from it. "
                  "Have the operator rebuild %s with: deskctl image build %s%s%s, and %s the new build.",
                  record->image, image_is_published(record->image_id, files) ? "the image under it" : "it",
                  files->built_name, *files->built_for ? " --private-to " : "", files->built_for,
                  image_is_published(record->image_id, files) ? "publish a desktop of" : "start from");
}

bool episode_is_open(const Episode *episode)
{
    return episode->number > 0 && !episode->ended_at_ms;
}

bool lease_is_ready(const LeaseRecord *record, Refusal *refusal)
{
    if (record->status == STATUS_READY)
        return true;
    if (record->status == STATUS_PAUSING || record->status == STATUS_PAUSED)
        return refuse(refusal, REFUSAL_CONFLICT, "desktop %s is %s. Resume it, or use it, which wakes it.", record->id,
                      lease_status(record)->name);
    if (lease_is_live(record))
        return refuse(refusal, REFUSAL_CONFLICT, "%s %s is still %s. Try again in a moment.", kind_names[record->kind],
                      record->id, lease_status(record)->name);
    static const char *const timeouts[CLOSE_CAUSE_COUNT] = {
        [CLOSE_TTL] = "its lifetime ran out",
        [CLOSE_IDLE] = "it was idle for too long",
        [CLOSE_PAUSE_TTL] = "it was paused for too long",
    };
    const char *timeout = timeouts[record->close_cause];
    return refuse(refusal, REFUSAL_GONE, "%s %s is gone (%s).", kind_names[record->kind], record->id,
                  timeout ? timeout : record->closed_reason);
}
