#include <deskd/admission.h>

#include <deskd/figure.h>

/* What a new desktop takes from the host at once. It grows from there only as the guest writes to its memory. */
enum {
    DESKTOP_FOOTPRINT_MIB = 192
};

static Excess workspace_excess(const WorkspaceRecord *workspace, const Usage *usage, LimitId id, int64_t requested)
{
    return (Excess){"workspace",     limit_rows[id].name, workspace->limits.value[id],
                    usage->used[id], requested,           usage->resets_at_ms[id]};
}

/* Written as a subtraction, which cannot overflow whatever was asked for. */
static bool exceeds(Excess excess)
{
    return excess.requested > 0 && excess.requested > excess.max - excess.used;
}

static bool count_fits(const WorkspaceRecord *workspace, const Usage *usage, LimitId id, int64_t requested,
                       Refusal *refusal)
{
    Excess excess = workspace_excess(workspace, usage, id, requested);
    if (!exceeds(excess))
        return true;
    return refuse_excess(refusal, REFUSAL_QUOTA_EXCEEDED, excess,
                         "workspace \"%s\" has %s of its %s %s and this asks for %s more. Close some, or raise %s.",
                         workspace->name, figure_count(excess.used).text, figure_count(excess.max).text,
                         limit_rows[id].counts, figure_count(requested).text, excess.limit);
}

static bool budget_remains(const WorkspaceRecord *workspace, const Usage *usage, Refusal *refusal)
{
    Excess excess = workspace_excess(workspace, usage, LIMIT_SPEND_CAP_MICROS, 0);
    if (excess.used < excess.max)
        return true;
    return refuse_excess(refusal, REFUSAL_BUDGET_EXCEEDED, excess,
                         "workspace \"%s\" has reached its spend cap: %s of %s this %s in measured cost (not billed). "
                         "Raise spend_cap_micros, or wait %s for the next period.",
                         workspace->name, figure_money(excess.used).text, figure_money(excess.max).text,
                         limit_rows[LIMIT_SPEND_PERIOD].words[workspace->limits.value[LIMIT_SPEND_PERIOD]],
                         figure_span(excess.resets_at_ms - usage->now_ms).text);
}

bool admission_workspace_allows(const WorkspaceRecord *workspace, const Usage *usage, const Demand *demand,
                                Refusal *refusal)
{
    if (*workspace->suspended_reason)
        return refuse(refusal, REFUSAL_WORKSPACE_SUSPENDED,
                      "workspace \"%s\" is suspended: %s. Only the operator can resume it.", workspace->name,
                      workspace->suspended_reason);
    return budget_remains(workspace, usage, refusal) &&
           count_fits(workspace, usage, LIMIT_MAX_LIVE_COMPUTERS, demand->desktops - demand->desktops_freed, refusal) &&
           count_fits(workspace, usage, LIMIT_MAX_STATES, demand->states, refusal);
}

/* A request that would not fit an empty host is not worth retrying, so it is a 403. */
static bool could_ever_fit(Excess excess, const char *what, Refusal *refusal)
{
    if (excess.requested <= excess.max)
        return true;
    return refuse_excess(refusal, REFUSAL_QUOTA_EXCEEDED, excess,
                         "this host allows %s %s at most (%s) and this asks for %s. Ask for less.",
                         figure_count(excess.max).text, what, excess.limit, figure_count(excess.requested).text);
}

static bool fits_now(Excess excess, const char *what, Refusal *refusal)
{
    if (!exceeds(excess))
        return true;
    return refuse_excess(refusal, REFUSAL_OVERLOADED, excess,
                         "the host is full: it has %s of its %s %s and this asks for %s more. Nothing was started; "
                         "close some, or try again later.",
                         figure_count(excess.used).text, figure_count(excess.max).text, what,
                         figure_count(excess.requested).text);
}

static bool leaves_free(const char *what, int64_t available_mib, int64_t needed_mib, Refusal *refusal)
{
    if (available_mib >= needed_mib)
        return true;
    return refuse_excess(refusal, REFUSAL_OVERLOADED, (Excess){"host", what, available_mib, 0, needed_mib, 0},
                         "the host is short of %s: %s MiB are free and this needs %s MiB. Nothing was started; close "
                         "some desktops or delete some states, or try again later.",
                         what, figure_count(available_mib).text, figure_count(needed_mib).text);
}

static bool desktops_fit(const HostCaps *caps, const HostUse *use, const Demand *demand, Refusal *refusal)
{
    Excess copies = {"host", "max_fork_copies", caps->max_fork_copies, 0, demand->desktops, 0};
    Excess slots = {"host", "max_desktops", caps->max_desktops, use->desktops, demand->desktops, 0};
    if (!could_ever_fit(copies, "copies a fork", refusal) || !could_ever_fit(slots, "desktops", refusal))
        return false;

    slots.requested -= demand->desktops_freed;
    Excess memory = {"host",
                     "memory",
                     use->memory_total_mib * caps->memory_overcommit_percent / 100,
                     use->memory_promised_mib,
                     slots.requested * demand->memory_mib,
                     0};
    return could_ever_fit(memory, "MiB of desktop memory", refusal) && fits_now(slots, "desktops", refusal) &&
           fits_now(memory, "MiB of desktop memory", refusal) &&
           leaves_free("memory", use->memory_available_mib,
                       caps->min_free_memory_mib + slots.requested * DESKTOP_FOOTPRINT_MIB, refusal);
}

bool admission_host_allows(const HostCaps *caps, const HostUse *use, const Demand *demand, Refusal *refusal)
{
    Excess states = {"host", "max_states", caps->max_states, use->states, demand->states, 0};
    return (demand->desktops == 0 || desktops_fit(caps, use, demand, refusal)) &&
           could_ever_fit(states, "saved states", refusal) && fits_now(states, "saved states", refusal) &&
           leaves_free("disk", use->disk_available_mib, caps->min_free_disk_mib, refusal);
}
