#include <deskd/quota.h>

#include <sys/param.h>

#include <deskd/cost.h>

static int64_t day_end_ms(DayWindow mode, int64_t from_ms)
{
    return mode == DAY_WINDOW_FIRST_USE ? from_ms + DAY_MS : period_end_ms(PERIOD_DAY, from_ms);
}

QuotaWindows quota_windows(const QuotaUse *workspace, DayWindow mode, int64_t now_ms)
{
    int64_t day_from_ms = now_ms < day_end_ms(mode, workspace->day_from_ms) ? workspace->day_from_ms : now_ms;
    return (QuotaWindows){day_from_ms, day_end_ms(mode, day_from_ms), period_start_ms(PERIOD_MONTH, now_ms),
                          period_end_ms(PERIOD_MONTH, now_ms)};
}

QuotaUse quota_use_within(const QuotaUse *use, const QuotaWindows *windows)
{
    QuotaUse current = *use;
    if (use->day_from_ms != windows->day_from_ms)
        current.day_vcpu_seconds = current.day_starts = 0;
    if (use->month_from_ms != windows->month_from_ms)
        current.month_vcpu_seconds = current.month_egress_bytes = 0;
    current.day_from_ms = windows->day_from_ms;
    current.month_from_ms = windows->month_from_ms;
    return current;
}

static void take(QuotaUse *use, const QuotaWindows *windows, const Reservation *more, const Reservation *held)
{
    *use = quota_use_within(use, windows);
    use->day_starts += held->at_ms == 0;
    use->day_vcpu_seconds += more->day_vcpu_seconds;
    use->month_vcpu_seconds += more->month_vcpu_seconds;
}

void quota_reserve(QuotaUse *workspace, QuotaUse *key, const QuotaWindows *windows, const Reservation *more,
                   Reservation *held)
{
    take(workspace, windows, more, held);
    if (key)
        take(key, windows, more, held);
    workspace->credit_micros -= more->credit_micros;

    /* A lease that is extended in a later window can give back to that window only what it took from it. */
    *held = (Reservation){
        .day_vcpu_seconds = more->day_vcpu_seconds + (held->at_ms >= windows->day_from_ms) * held->day_vcpu_seconds,
        .month_vcpu_seconds =
            more->month_vcpu_seconds + (held->at_ms >= windows->month_from_ms) * held->month_vcpu_seconds,
        .credit_vcpu_seconds = more->credit_vcpu_seconds + held->credit_vcpu_seconds,
        .credit_micros = more->credit_micros + held->credit_micros,
    };
}

static void give_back(QuotaUse *use, int64_t taken_at_ms, int64_t day, int64_t month)
{
    use->day_vcpu_seconds -= taken_at_ms >= use->day_from_ms ? day : 0;
    use->month_vcpu_seconds -= taken_at_ms >= use->month_from_ms ? month : 0;
}

void quota_release(QuotaUse *workspace, QuotaUse *key, int64_t vcpu_seconds, Reservation *held)
{
    int64_t day = MIN(vcpu_seconds, held->day_vcpu_seconds);
    int64_t month = MIN(vcpu_seconds, held->month_vcpu_seconds);
    give_back(workspace, held->at_ms, day, month);
    if (key)
        give_back(key, held->at_ms, day, month);
    held->day_vcpu_seconds -= day;
    held->month_vcpu_seconds -= month;

    int64_t on_credit = MIN(vcpu_seconds, held->credit_vcpu_seconds);
    if (on_credit > 0) {
        int64_t micros = share_of(held->credit_micros, on_credit, held->credit_vcpu_seconds);
        workspace->credit_micros += micros;
        held->credit_micros -= micros;
        held->credit_vcpu_seconds -= on_credit;
    }
}
