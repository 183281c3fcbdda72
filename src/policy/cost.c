#include <deskd/cost.h>

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include <deskd/lease.h>

typedef __int128 Wide;

/* An hourly rate times this is a whole number: 10 clears the 3.6, and 1024 turns MiB into GiB. */
enum {
    RATE_SCALE = 10 * 1024
};

Prices prices_initial(void)
{
    return (Prices){.version = 1, .vcpu_second_nanos = 18000, .gib_second_nanos = 2000, .state_hour_micros = 1200};
}

const Prices *prices_at(const Prices *versions, size_t count, int64_t at_ms)
{
    while (count > 1 && versions[count - 1].effective_at_ms > at_ms)
        count--;
    return &versions[count - 1];
}

int64_t prices_standard_hour_micros(const Prices *prices)
{
    Shape standard = {.vcpus = STANDARD_VCPUS, .memory_mib = STANDARD_MEMORY_MIB};
    return cost_micros(prices, KIND_DESKTOP, &standard, HOUR_MS);
}

void prices_set_standard_hour(Prices *prices, int64_t hour_micros)
{
    /* A standard desktop has as many GiB as vCPUs, so 9 nanos a vCPU-second with 1 a GiB-second, the first version's
     * proportion, come to 144 micros an hour. What does not divide becomes the flat rate. */
    const int64_t step_micros = 144;
    prices->vcpu_second_nanos = hour_micros / step_micros * 9;
    prices->gib_second_nanos = hour_micros / step_micros;
    prices->desktop_hour_micros = hour_micros % step_micros;
}

static Wide scaled_hour_micros(const Prices *prices, Kind kind, const Shape *shape)
{
    if (kind_is_stored(kind))
        return (Wide)prices->state_hour_micros * RATE_SCALE;
    Wide second_nanos_by_1024 =
        (Wide)shape->vcpus * 1024 * prices->vcpu_second_nanos + (Wide)shape->memory_mib * prices->gib_second_nanos;
    return (Wide)prices->desktop_hour_micros * RATE_SCALE + 36 * second_nanos_by_1024;
}

int64_t cost_micros(const Prices *prices, Kind kind, const Shape *shape, int64_t ms)
{
    Wide divisor = (Wide)HOUR_MS * RATE_SCALE;
    return (int64_t)((ms * scaled_hour_micros(prices, kind, shape) + divisor / 2) / divisor);
}

int64_t share_of(int64_t amount, int64_t part, int64_t whole)
{
    return whole > 0 ? (int64_t)MIN(((Wide)amount * part + whole / 2) / whole, INT64_MAX) : 0;
}

int64_t minute_end_ms(int64_t at_ms)
{
    return at_ms - at_ms % MINUTE_MS + MINUTE_MS;
}

void ledger_row_price(LedgerRow *row, const Prices *prices)
{
    Shape shape = {.vcpus = row->vcpus, .memory_mib = row->memory_mib};
    row->price_version = prices->version;
    row->amount_micros = cost_micros(prices, row->kind, &shape, row->end_ms - row->start_ms);
}

LedgerRow ledger_row_for(const LeaseRecord *record, Kind kind)
{
    Shape shape = kind_is_stored(kind) ? (Shape){0} : record->shape;
    LedgerRow row = {.kind = kind, .vcpus = shape.vcpus, .memory_mib = shape.memory_mib};
    TEXT_COPY(row.workspace, record->workspace);
    TEXT_COPY(row.resource, record->id);
    TEXT_COPY(row.image, record->image);
    TEXT_COPY(row.run, record->run);
    TEXT_COPY(row.key, record->key);
    return row;
}

static int64_t month_start_ms(int64_t at_ms, int months_later)
{
    time_t seconds = at_ms / SECOND_MS;
    struct tm now;
    gmtime_r(&seconds, &now);
    struct tm first = {.tm_year = now.tm_year, .tm_mon = now.tm_mon + months_later, .tm_mday = 1};
    return timegm(&first) * SECOND_MS;
}

int64_t period_start_ms(Period period, int64_t at_ms)
{
    return period == PERIOD_DAY ? at_ms - at_ms % DAY_MS : month_start_ms(at_ms, 0);
}

int64_t period_end_ms(Period period, int64_t at_ms)
{
    return period == PERIOD_DAY ? period_start_ms(period, at_ms) + DAY_MS : month_start_ms(at_ms, 1);
}

void spend_add(Spend *spend, int64_t at_ms, int64_t micros)
{
    for (Period period = 0; period < PERIOD_COUNT; period++) {
        int64_t start_ms = period_start_ms(period, at_ms);
        if (start_ms > spend->period_start_ms[period]) {
            spend->period_start_ms[period] = start_ms;
            spend->micros[period] = 0;
        }
        if (start_ms == spend->period_start_ms[period])
            spend->micros[period] += micros;
    }
}

int64_t spend_micros(const Spend *spend, Period period, int64_t now_ms)
{
    return spend->period_start_ms[period] == period_start_ms(period, now_ms) ? spend->micros[period] : 0;
}

int64_t spend_lasts_ms(int64_t micros, int64_t hour_micros)
{
    if (hour_micros <= 0)
        return DAY_MS;
    Wide ms = (Wide)micros * HOUR_MS / hour_micros;
    return (int64_t)MAX(1, MIN(ms, DAY_MS));
}

static int by_end(const void *first, const void *second)
{
    int64_t difference = ((const Outlay *)first)->until_ms - ((const Outlay *)second)->until_ms;
    return (difference > 0) - (difference < 0);
}

int64_t spend_reaches_cap_at_ms(const Limits *limits, const Spend *spend, Outlay *outlays, size_t count, int64_t now_ms)
{
    int64_t cap_micros = limits->value[LIMIT_SPEND_CAP_MICROS];
    if (cap_micros == UNLIMITED || count == 0)
        return NEVER_MS;
    qsort(outlays, count, sizeof(Outlay), by_end);
    int64_t hour_micros = 0;
    for (size_t i = 0; i < count; i++)
        hour_micros += outlays[i].hour_micros;

    Period period = limits_spend_period(limits);
    Wide left = (Wide)(cap_micros - spend_micros(spend, period, now_ms)) * HOUR_MS;
    /* After its first minute the rate only falls, and one of any two whole months is as long as a month can be. So
     * what is not reached within four periods never is. */
    for (size_t i = 0, periods = 0; i < count && periods < 4;) {
        int64_t renewed_at_ms = period_end_ms(period, now_ms);
        int64_t until_ms = MIN(outlays[i].until_ms, renewed_at_ms);
        Wide cost = (Wide)hour_micros * (until_ms - now_ms);
        if (cost > left && hour_micros > 0)
            return now_ms + (int64_t)(MAX(left, 0) / hour_micros);
        left = until_ms == renewed_at_ms ? (Wide)cap_micros * HOUR_MS : left - cost;
        periods += until_ms == renewed_at_ms;
        now_ms = until_ms;
        while (i < count && outlays[i].until_ms <= now_ms)
            hour_micros -= outlays[i++].hour_micros;
    }
    return NEVER_MS;
}
