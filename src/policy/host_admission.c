/* The host's switches and caps. What could never pass is a 403; what fits once others leave is a 429. */
#include <deskd/admission.h>

#include <sys/param.h>

#include <deskd/cost.h>
#include <deskd/figure.h>

/* What a new desktop takes from the host at once. It grows from there only as the guest writes to its memory. */
enum {
    DESKTOP_FOOTPRINT_MIB = 192
};

typedef struct Cap {
    Excess excess;
    const char *noun;
    const char *setting;
    const char *way_out; /* a verb */
    bool is_in_mib;
} Cap;

static Figure figure_mib(int64_t mib)
{
    return figure_bytes(mib * 1024 * 1024);
}

static Figure cap_figure(Cap cap, int64_t value)
{
    return cap.is_in_mib ? figure_mib(value) : figure_count(value);
}

static LimitSource host_setting(const char *name)
{
    return (LimitSource){LEVEL_HOST, .setting = name};
}

/* The spend is rounded up to a hundredth of the cap. Otherwise a tenant could follow it to the micro, by trying which
 * requests fit. */
bool admission_fits_host_spend(const AdmissionFacts *facts, int64_t estimate_micros)
{
    int64_t cap = facts->switches.host_spend_cap_micros;
    if (cap == UNLIMITED || text_equal(facts->settings->tier, INTERNAL_TIER))
        return true;
    int64_t spent = facts->host.spend_micros;
    int64_t step = MAX(cap / 100, 1);
    int64_t used = spent > 0 ? roundup(spent, step) : spent;
    return used < cap && estimate_micros <= cap - used;
}

static bool switches_allow(const AdmissionFacts *facts, const Demand *demand, Refusal *refusal)
{
    const Switches *switches = &facts->switches;
    if (!switches_admit(switches, facts->settings->tier))
        return refuse_excess(refusal, REFUSAL_QUOTA_EXCEEDED,
                             (Excess){LEVEL_HOST, ADMISSION_SETTING, 0, 0, demand->asks[LIMIT_STARTS_PER_DAY], 0}, "%s",
                             switches_explain_stop(switches).text);
    if (admission_fits_host_spend(facts, demand->estimate_micros))
        return true;
    Excess excess = {LEVEL_HOST, HOST_SPEND_CAP_SETTING, .requested = demand->estimate_micros,
                     .resets_at_ms = period_end_ms(switches->host_spend_period, facts->now_ms)};
    return refuse_excess(refusal, REFUSAL_BUDGET_EXCEEDED, excess,
                         "the host's spend cap has no room for this, which may cost %s in measured cost (not billed). "
                         "Ask for less, wait %s for the next period, or have the operator raise it with deskctl "
                         "switches.",
                         figure_money(excess.requested).text, figure_wait(excess.resets_at_ms - facts->now_ms).text);
}

bool refusal_is_by_host_spend(const Refusal *refusal)
{
    return refusal->excess.limit && text_equal(refusal->excess.limit, HOST_SPEND_CAP_SETTING);
}

bool admission_offers_choices(const AdmissionFacts *facts, const Refusal *refusal)
{
    return refusal->excess.limit && !(facts->key.name && refusal_is_by_host_spend(refusal));
}

static bool could_ever_fit(Cap cap, Refusal *refusal)
{
    if (cap.excess.requested <= cap.excess.max)
        return true;
    return refuse_with_advice(refusal, REFUSAL_QUOTA_EXCEEDED, cap.excess, host_setting(cap.setting),
                              "this host allows %s %s at most and this asks for %s. Ask for less",
                              cap_figure(cap, cap.excess.max).text, cap.noun,
                              cap_figure(cap, cap.excess.requested).text);
}

static bool fits_now(Cap cap, Refusal *refusal)
{
    Excess excess = cap.excess;
    if (excess.requested == 0 || excess.requested > excess.max || excess.requested <= excess.max - excess.used)
        return true;
    return refuse_with_advice(
        refusal, REFUSAL_OVERLOADED, excess, host_setting(cap.setting),
        "the host is full: it has %s of its %s %s and this asks for %s more. Nothing was started; "
        "%s some, try again later",
        cap_figure(cap, excess.used).text, cap_figure(cap, excess.max).text, cap.noun,
        cap_figure(cap, excess.requested).text, cap.way_out);
}

static bool leaves_free(const char *what, const char *setting, int64_t available_mib, int64_t needed_mib,
                        Refusal *refusal)
{
    if (available_mib >= needed_mib)
        return true;
    Excess excess = {LEVEL_HOST, what, available_mib, 0, needed_mib, 0};
    return refuse_with_advice(refusal, REFUSAL_OVERLOADED, excess, host_setting(setting),
                              "the host is short of %s: %s is free and this needs %s. Nothing was started; close "
                              "some desktops or delete some states, try again later",
                              what, figure_mib(available_mib).text, figure_mib(needed_mib).text);
}

bool admission_host_allows(const AdmissionFacts *facts, const Demand *demand, Checks checks, Refusal *refusal)
{
    const HostCaps *caps = facts->caps;
    const HostUse *use = &facts->host;
    /* Bounded before it is multiplied: a count past the cap is refused for that. */
    int64_t slots = demand->copies <= caps->max_desktops ? demand->asks[LIMIT_MAX_LIVE_COMPUTERS] : demand->copies;
    int64_t memory_mib = slots <= caps->max_desktops ? slots * demand->memory_mib : 0;
    int64_t memory_max_mib = use->memory_total_mib * caps->memory_overcommit_percent / 100;

    Cap copies = {{LEVEL_HOST, "max_fork_copies", caps->max_fork_copies, 0, demand->copies, 0},
                  "copies a fork",
                  "max_fork_copies",
                  .way_out = "close"};
    Cap desktops = {{LEVEL_HOST, "max_desktops", caps->max_desktops, use->desktops, slots, 0},
                    "desktops",
                    "max_desktops",
                    .way_out = "close"};
    Cap memory = {{LEVEL_HOST, "memory", memory_max_mib, use->memory_promised_mib, memory_mib, 0},
                  "of desktop memory",
                  "memory_overcommit_percent",
                  .way_out = "close",
                  .is_in_mib = true};
    Cap states = {{LEVEL_HOST, "max_states", caps->max_states, use->states, demand->asks[LIMIT_MAX_STATES], 0},
                  "saved states",
                  "max_states",
                  .way_out = "delete"};
    Cap published = {{LEVEL_HOST, "max_published", caps->max_published, use->published, demand->takes_image_slot, 0},
                     "published images",
                     "max_published",
                     .way_out = "delete"};
    Cap paused = {{LEVEL_HOST, "max_paused", caps->max_paused, use->paused, demand->asks[LIMIT_MAX_PAUSED], 0},
                  "paused desktops",
                  "max_paused",
                  .way_out = "close"};

    bool asks_for_time = demand->copies > 0 || demand->asks[LIMIT_VCPU_SECONDS_PER_DAY] > 0;
    if (checks & CHECK_QUOTAS &&
        !((!asks_for_time || switches_allow(facts, demand, refusal)) && could_ever_fit(copies, refusal) &&
          could_ever_fit(desktops, refusal) && could_ever_fit(memory, refusal) && could_ever_fit(states, refusal) &&
          could_ever_fit(published, refusal) && could_ever_fit(paused, refusal)))
        return false;
    bool stores = states.excess.requested > 0 || paused.excess.requested > 0 || demand->publishes;
    if (!(checks & CHECK_ROOM) || (demand->copies == 0 && !stores))
        return true;
    return fits_now(desktops, refusal) && fits_now(memory, refusal) && fits_now(states, refusal) &&
           fits_now(published, refusal) && fits_now(paused, refusal) &&
           (memory_mib == 0 || leaves_free("memory", "min_free_memory_mib", use->memory_available_mib,
                                           caps->min_free_memory_mib + slots * DESKTOP_FOOTPRINT_MIB, refusal)) &&
           leaves_free("disk", "min_free_disk_mib", use->disk_available_mib, caps->min_free_disk_mib, refusal);
}
