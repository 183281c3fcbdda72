// What the API answers, as far as the console reads it. Only the type checker loads this file.

/**
 * @template T
 * @typedef {{items: T[], next: string | null}} List
 */

/** @typedef {{role: string, workspace: string, key: string | null, expires_at: string | null}} Caller */
/** @typedef {{name: string, vcpus: number, memory_mib: number}} Image */

/**
 * @typedef {object} Resource A desktop or a state.
 * @property {string} id
 * @property {string} status
 * @property {string | null} [name]
 * @property {string} image
 * @property {string | null} parent
 * @property {string | null} run
 * @property {string | null} [task]
 * @property {Record<string, string>} labels
 * @property {number} vcpus
 * @property {number} memory_mib
 * @property {number} [size_bytes]
 * @property {number | null} ttl
 * @property {number} [idle_timeout]
 * @property {string} created_at
 * @property {string | null} expires_at
 * @property {string} [last_used_at]
 * @property {string | null} closed_at
 * @property {string | null} close_cause
 * @property {string | null} closed_reason
 */

/** @typedef {{episodes: number, valid_episodes: number, mean_reward: number | null}} Score */
/** @typedef {Score & {name: string, claimed: boolean, failure: string | null, amount_micros: number}} Task */

/**
 * @typedef {object} RunFields
 * @property {string} id
 * @property {string} name
 * @property {string} status
 * @property {number} copies
 * @property {number} task_count
 * @property {number} planned_episodes
 * @property {string} created_at
 * @property {string | null} ended_at
 * @property {string | null} ended_reason
 * @property {{estimate_micros: number, amount_micros: number}} cost
 * @property {Task[]} [tasks]
 * @property {Score} extra
 * @typedef {RunFields & Score} Run
 */

/** @typedef {{exit_code: number, timed_out: boolean, stdout?: string | null, stderr?: string | null}} ScriptResult */

/**
 * @typedef {object} Episode
 * @property {number} id
 * @property {string} desktop
 * @property {string | null} task
 * @property {string} started_at
 * @property {string} ended_at
 * @property {boolean} valid
 * @property {boolean} retried
 * @property {boolean} extra
 * @property {{episode: number, step: number} | null} parent
 * @property {number} steps
 * @property {ScriptResult | null} command
 * @property {ScriptResult | null} checker
 * @property {string[]} [left_out]
 * @property {boolean | null} [settled]
 * @property {string | null} invalid_cause
 * @property {number | null} reward
 * @property {string | null} invalid_reason
 */

/** @typedef {{desktop_seconds: number, state_seconds: number, amount_micros: number}} Sums */
/** @typedef {"day" | "run" | "resource" | "image" | "key" | "workspace"} Group */
/** @typedef {{items: (Sums & {[group in Group]?: string | null})[], total: Sums}} Usage */

/** @typedef {Record<string, number | string | null>} Limits */

/**
 * @typedef {object} Standing
 * @property {string} tier
 * @property {Limits} limits
 * @property {Limits} ceilings
 * @property {Limits} in_force
 * @property {Record<string, number>} used
 * @property {Record<string, string>} resets_at
 * @property {number} credit_micros
 * @property {number} waiting
 * @property {string | null} suspended_reason
 * @property {{limits: Limits, used: Record<string, number>} | null} key
 */

/**
 * @typedef {object} Key
 * @property {string} id
 * @property {string} role
 * @property {string | null} name
 * @property {Limits} limits
 * @property {boolean} is_console
 * @property {string} created_at
 * @property {string | null} expires_at
 */

/**
 * @typedef {object} Workspace
 * @property {string} name
 * @property {string} tier
 * @property {number} weight
 * @property {number} credit_micros
 * @property {number} waiting
 * @property {string | null} suspended_reason
 * @property {Limits} ceilings
 * @property {Limits} overrides
 * @property {Record<string, number>} used
 */

/**
 * @typedef {object} AuditEntry
 * @property {number} id
 * @property {string} at
 * @property {string | null} workspace
 * @property {string} actor
 * @property {string} action
 * @property {string | null} subject
 * @property {Record<string, {old: unknown, new: unknown}>} changes
 * @property {string | null} reason
 */

/**
 * @typedef {object} Health
 * @property {string} [problem]
 * @property {string} version
 * @property {string} accel
 * @property {{live: number, max: number}} capacity
 * @property {{live: number, max: number}} states
 * @property {number} waiting
 */

/** @typedef {{memory_total_mib: number, memory_available_mib: number, disk_available_mib: number}} Host */

/**
 * @typedef {object} Switches
 * @property {string} admission
 * @property {number | null} host_spend_cap_micros
 * @property {string} host_spend_period
 * @property {{host_spend_cap_micros: number}} used
 */

/**
 * @typedef {object} Prices
 * @property {number} version
 * @property {number} desktop_hour_micros
 * @property {number} vcpu_second_nanos
 * @property {number} gib_second_nanos
 * @property {number} state_hour_micros
 * @property {number} standard_desktop_hour_micros
 * @property {number} host_hour_micros
 */

/** @typedef {{image?: string, count?: number, copies?: number, ttl?: number, tasks?: {ttl?: number}[]}} StartBody */
/** @typedef {{request: StartBody, path: string, estimate_micros: number}} Choice */
/** @typedef {{code: string, message: string, details: {field?: string, choices?: Choice[]}}} Refusal */
/** @typedef {{refusal: Refusal | null, estimate_micros: number, vcpu_seconds: number, choices: Choice[]}} Quote */
/** @typedef {{type: string, workspace: string | null}} HostEvent */

export {};
