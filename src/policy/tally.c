#include <deskd/tally.h>

#include <sys/param.h>

#include <deskd/cost.h>

static int64_t day_end_ms(DayWindow mode, int64_t from_ms)
{
    return mode == DAY_WINDOW_FIRST_USE ? from_ms + DAY_MS : period_end_ms(PERIOD_DAY, from_ms);
}

Windows tally_windows(const Tally *workspace, DayWindow mode, int64_t now_ms)
{
    int64_t day_from_ms = now_ms < day_end_ms(mode, workspace->day_from_ms) ? workspace->day_from_ms : now_ms;
    return (Windows){day_from_ms, day_end_ms(mode, day_from_ms), period_start_ms(PERIOD_MONTH, now_ms),
                     period_end_ms(PERIOD_MONTH, now_ms)};
}

Tally tally_within(const Tally *tally, const Windows *windows)
{
    Tally current = *tally;
    if (tally->day_from_ms != windows->day_from_ms)
        current.day_vcpu_seconds = current.day_starts = 0;
    if (tally->month_from_ms != windows->month_from_ms)
        current.month_vcpu_seconds = current.month_egress_bytes = 0;
    current.day_from_ms = windows->day_from_ms;
    current.month_from_ms = windows->month_from_ms;
    return current;
}

static void take(Tally *tally, const Windows *windows, const Reservation *more, const Reservation *held)
{
    *tally = tally_within(tally, windows);
    tally->day_starts += held->at_ms == 0;
    tally->day_vcpu_seconds += more->day_vcpu_seconds;
    tally->month_vcpu_seconds += more->month_vcpu_seconds;
}

void tally_reserve(Tally *workspace, Tally *key, const Windows *windows, const Reservation *more, Reservation *held)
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

static void give_back(Tally *tally, int64_t taken_at_ms, int64_t day, int64_t month)
{
    tally->day_vcpu_seconds -= taken_at_ms >= tally->day_from_ms ? day : 0;
    tally->month_vcpu_seconds -= taken_at_ms >= tally->month_from_ms ? month : 0;
}

void tally_release(Tally *workspace, Tally *key, int64_t vcpu_seconds, Reservation *held)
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
