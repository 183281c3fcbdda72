#include <string.h>

#include <deskd/capacity.h>

#include "fixture.h"

static const Shape shape = {4, 4096, 0, 0};

/* The counts as the supervisor would have them after one more start. */
static void start_one(AdmissionFacts *facts)
{
    facts->key.used[LIMIT_MAX_LIVE_COMPUTERS]++;
    facts->workspace.used[LIMIT_MAX_LIVE_COMPUTERS]++;
    facts->host.desktops++;
    facts->host.memory_promised_mib += 4096;
    facts->host.memory_available_mib -= 192;
}

/* Starts desktops one by one. At each step the bound must foretell the number and the refusal that end it. */
static void expect_bound(AdmissionFacts facts, int64_t desktops, Level level, const char *setting, const char *advice)
{
    Refusal refusal = {0};
    for (int64_t live = 0; live <= desktops; live++, start_one(&facts)) {
        DesktopBound bound = capacity_of_caller(&facts, &shape);
        cr_assert(bound.desktops == desktops && bound.more == desktops - live, "%s at %ld", setting, live);
        cr_assert_eq(bound.source.level, level);
        cr_assert_str_eq(bound.source.setting, setting);
        cr_assert(strstr(limit_source_advice(&bound.source).text, advice), "%s",
                  limit_source_advice(&bound.source).text);
        Demand demand = standard_start(&facts, 1, 60);
        cr_assert_eq(admission_allows(&facts, &demand, CHECK_ALL, &refusal), live < desktops);
    }
    cr_assert_str_eq(refusal.source.setting, setting);
    cr_assert(strstr(refusal.message, advice) && (level != LEVEL_HOST || strstr(refusal.message, setting)), "%s",
              refusal.message);
}

Test(capacity, the_bound_is_where_admission_stops_and_names_the_same_setting)
{
    AdmissionFacts facts = fresh_standing();
    expect_bound(facts, 10, LEVEL_HOST, "max_desktops", "[host]");
    standing_caps()->max_desktops = 40;
    facts.host.memory_total_mib = 24000;
    expect_bound(facts, 23, LEVEL_HOST, "memory_overcommit_percent", "[host]");
    facts.host.memory_available_mib = 512 + 20 * 192;
    expect_bound(facts, 20, LEVEL_HOST, "min_free_memory_mib", "lower");
    facts.workspace.limits.value[LIMIT_MAX_LIVE_COMPUTERS] = 10;
    expect_bound(facts, 10, LEVEL_WORKSPACE, "max_live_computers", "have the limit on live desktops raised");
    cr_assert_eq(capacity_of_host(&facts, &shape).desktops, 20);
    TEXT_COPY(standing_terms()->tier, "public");
    facts.workspace.limits.value[LIMIT_MAX_LIVE_COMPUTERS] = 2;
    expect_bound(facts, 2, LEVEL_WORKSPACE, "max_live_computers", "ceiling");
    facts.key.limits.value[LIMIT_MAX_LIVE_COMPUTERS] = 1;
    expect_bound(facts, 1, LEVEL_KEY, "max_live_computers", "a key with");
    facts.host.disk_available_mib = 1023;
    expect_bound(facts, 0, LEVEL_HOST, "min_free_disk_mib", "lower");
    standing_caps()->max_desktops = 0;
    expect_bound(facts, 0, LEVEL_HOST, "max_desktops", "[host]");
    facts.workspace.limits.value[LIMIT_DESKTOP_DISK_BYTES] = facts.workspace.used[LIMIT_DESKTOP_DISK_BYTES] = 1000;
    expect_bound(facts, 0, LEVEL_WORKSPACE, "desktop_disk_bytes", "disk for live desktops raised");
}

Test(capacity, a_lowered_setting_is_named_with_its_own_number)
{
    AdmissionFacts facts = fresh_standing();
    facts.host.desktops = 12;
    DesktopBound bound = capacity_of_caller(&facts, &shape);
    cr_assert(bound.more == 0 && bound.desktops == 10);
    cr_assert_str_eq(bound.source.setting, "max_desktops");
}

static void expect_room(const AdmissionFacts *facts, int64_t more, const char *setting, const char *advice)
{
    DesktopBound bound = capacity_of_caller(facts, &shape);
    cr_assert_str_eq(bound.source.setting, setting);
    cr_assert_eq(bound.more, more, "%s leaves %ld", setting, bound.more);
    cr_assert(strstr(limit_source_advice(&bound.source).text, advice), "%s", limit_source_advice(&bound.source).text);
}

Test(capacity, quotas_switches_and_a_suspension_bind_too)
{
    AdmissionFacts facts = fresh_standing();
    TEXT_COPY(standing_terms()->tier, "public");
    int64_t *limits = facts.workspace.limits.value;
    limits[LIMIT_MAX_LIVE_COMPUTERS] = 2;
    limits[LIMIT_MAX_TTL] = 600;
    limits[LIMIT_VCPU_SECONDS_PER_DAY] = 3600;
    expect_room(&facts, 1, "vcpu_seconds_per_day", "ceiling");
    facts.credit_micros = 1000000000;
    expect_room(&facts, 2, "max_live_computers", "ceiling");
    facts.switches.admission = ADMISSION_NONE;
    expect_room(&facts, 0, "admission", "deskctl switches");
    limits[LIMIT_SPEND_CAP_MICROS] = facts.workspace.used[LIMIT_SPEND_CAP_MICROS] = 5;
    expect_room(&facts, 0, "spend_cap_micros", "have the spend cap raised");
    facts.key.limits.value[LIMIT_STARTS_PER_DAY] = 0;
    facts.workspace.used[LIMIT_MAX_LIVE_COMPUTERS] = 1;
    expect_room(&facts, 0, "starts_per_day", "a key with");
    cr_assert_eq(capacity_of_caller(&facts, &shape).desktops, 0, "the workspace's desktop is not the key's");
    TEXT_COPY(standing_terms()->suspended_reason, "unpaid");
    expect_room(&facts, 0, "suspension", "resume");
    limits[LIMIT_MAX_TTL] = 0;
    expect_room(&facts, 0, "max_ttl", "have the longest lifetime raised");
    cr_assert_str_eq(capacity_of_host(&facts, &shape).source.setting, "admission");
}

Test(capacity, a_key_cannot_measure_the_spend_of_others)
{
    AdmissionFacts facts = fresh_standing();
    facts.workspace.limits.value[LIMIT_DEFAULT_TTL] = 3600;
    int64_t each = standard_start(&facts, 1, 0).estimate_micros;
    facts.switches.host_spend_cap_micros = 100 * each;
    for (int64_t left = 9; left >= 0; left--) {
        facts.host.spend_micros = (100 - left) * each;
        AdmissionFacts keyless = facts;
        keyless.key = (Account){0};
        expect_room(&keyless, left, "host_spend_cap_micros", "deskctl switches");
        expect_room(&facts, left ? 10 : 0, left ? "max_desktops" : "host_spend_cap_micros", "operator");
        cr_assert_eq(capacity_of_host(&facts, &shape).more, left ? 10 : 0);
    }
}
