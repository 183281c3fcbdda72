/* Workspaces, keys, prices and switches, and what each workspace has used of its quotas and its budget. It knows
 * nothing of what is running: callers pass that in. */
#pragma once

#include <deskd/cost.h>

#include "../journal/journal.h"

void accounts_open(Supervisor *supervisor);
void accounts_close(Supervisor *supervisor);
/* Takes what is its own among the changes of store_load. */
void accounts_load(Supervisor *supervisor, const Change *change);
/* Gives a new database its prices and its default workspace. */
void accounts_set_up_if_new(Supervisor *supervisor);

const Switches *accounts_switches(const Supervisor *supervisor);
const Prices *accounts_prices_at(const Supervisor *supervisor, int64_t at_ms);
int64_t workspace_credit_micros(const Workspace *workspace);

/* One limit in force. Of two spend caps with different periods it may be either. */
int64_t account_limit(const Supervisor *supervisor, const Workspace *workspace, LimitId id);
/* The limits in force for a workspace, or for its `key` unless that is NULL, with its spend and its use of the quotas
 * that have windows. `open_micros` is what the workspace has cost since its last ledger rows; its network bytes
 * since then are left out. The name is NULL if there is no such key. */
Account account_of(const Supervisor *supervisor, const Workspace *workspace, const char *key, int64_t open_micros);

/* The caller writes the record, so that a reservation and its release are committed with it. */
void account_reserve(Supervisor *supervisor, Workspace *workspace, LeaseRecord *desktop, const Reservation *more);
/* Gives back what a desktop that has just closed did not use. */
void account_refund(Supervisor *supervisor, Workspace *workspace, LeaseRecord *desktop);

/* Counts a ledger row in the spend of its workspace and of the host, and in its workspace's network bytes. */
void account_add_spend(Supervisor *supervisor, Workspace *workspace, const LedgerRow *row);
/* When the workspace's own spend cap or its ceiling will be reached; as spend_reaches_cap_at_ms. */
int64_t account_reaches_cap_at_ms(const Supervisor *supervisor, const Workspace *workspace, int64_t open_micros,
                                  Outlay *outlays, size_t count);
/* Of the rows in the period that the switches name. */
int64_t accounts_host_spend_micros(const Supervisor *supervisor);

/* These give the warnings that are due. The first returns how much more the workspace can spend before its next warning
 * or its cap; 0 without a cap. */
int64_t account_warn(Supervisor *supervisor, Workspace *workspace, const Account *account);
void accounts_warn_host(Supervisor *supervisor, int64_t spend_micros);

/* A key that has ended is forgotten once nothing holds it. These ignore an id that is no key's. */
void key_hold(Supervisor *supervisor, const char *id);
void key_release(Supervisor *supervisor, const char *id);
bool key_is_revoked(const Supervisor *supervisor, const char *id);

/* TIMER_KEYS */
void keys_expire(Supervisor *supervisor);
/* TIMER_USE */
void accounts_write_use(Supervisor *supervisor);
