/** @import {Changes} from "../edit_dialog.js" */
/** @import {Standing, Workspace} from "../types.js" */
import { call, get, getAll } from "../api.js";
import { consequencesOfLimits } from "../consequences.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { isSame, openEdit } from "../edit_dialog.js";
import { input, quantity, readText, reasonField, row, select } from "../fields.js";
import { COST } from "../format.js";
import { limitField, limitsInForce, namesOf } from "../limit_table.js";
import { attempt } from "../toast.js";
import { COUNT, MICROS } from "../units.js";

const CEILINGS = "ceilings.";

/** @param {string} chosen */
async function tierField(chosen) {
  const { items: tiers } = await get("/v1/tiers");
  return select(
    "Tier",
    "tier",
    tiers.map(({ name }) => [name, name]),
    chosen,
    "Sets its ceilings.",
  );
}

export function openNewWorkspace() {
  return attempt(async () => {
    const tier = await tierField("trusted");
    openDialog({
      title: "New workspace",
      verb: "Create workspace",
      body: () => row(input("Name", "name", { required: true }), tier),
      made: (/** @type {Workspace} */ { name }) => `The workspace ${name} exists.`,
      async submit(form, { once }) {
        const body = { name: readText(form, "name"), tier: readText(form, "tier") };
        await once.call("POST", "/v1/workspaces", { body });
        return `Created ${body.name}`;
      },
    });
  });
}

/** @param {Workspace} workspace */
function ceilingFields({ ceilings, overrides }) {
  const fields = namesOf(ceilings).map((name) =>
    limitField(name, overrides[name], { prefix: CEILINGS, isOverride: true }),
  );
  const help = h("p", {}, `Type "none" to lift one of the tier's ceilings. Spend is ${COST.toLowerCase()}.`);
  return h("details", {}, h("summary", {}, "Ceilings of its own"), help, h("div.pairs", {}, fields));
}

/** @param {Changes} changes @returns {Changes & {ceilings: Changes}} */
function nestCeilings(changes) {
  const { own = [], terms = [] } = Object.groupBy(Object.entries(changes), ([name]) =>
    name.startsWith(CEILINGS) ? "own" : "terms",
  );
  const ceilings = Object.fromEntries(own.map(([name, value]) => [name.slice(CEILINGS.length), value]));
  return { ...Object.fromEntries(terms), ceilings };
}

/** @typedef {{terms: Workspace, standing: Standing}} Account */

/** @param {Workspace} workspace @returns {Promise<Account>} */
async function loadAccount(workspace) {
  const [all, standing] = await Promise.all([
    getAll("/v1/workspaces"),
    get("/v1/limits", { workspace: workspace.name }),
  ]);
  return { terms: all.find(({ name }) => name === workspace.name) ?? workspace, standing };
}

/** @param {Changes} changes @param {Account} account */
async function foresee(changes, { terms, standing }) {
  const { tier = terms.tier, ceilings: changed } = nestCeilings(changes);
  const ofTier = (await get("/v1/tiers")).items.find(({ name }) => name === tier)?.ceilings ?? terms.ceilings;
  /** @type {Changes} */
  const overrides = { ...terms.overrides, ...changed };
  const own = Object.entries(overrides).filter(([, value]) => value !== "tier");
  return consequencesOfLimits(standing, { ceilings: { ...ofTier, ...Object.fromEntries(own) } });
}

/** @param {Workspace} workspace */
export function openTerms(workspace) {
  const { name, weight, credit_micros: credit } = workspace;
  return attempt(async () => {
    const tier = await tierField(workspace.tier);
    openEdit({
      title: `Terms of ${name}`,
      isWide: true,
      body: () => [
        row(
          tier,
          quantity("Weight", "weight", COUNT, {
            value: weight,
            placeholder: "As it is",
            hint: "Its share of the queue.",
          }),
          quantity("Credit, in dollars", "credit_micros", MICROS, {
            value: credit,
            blank: 0,
            placeholder: "0.00",
            hint: `${COST}.`,
          }),
        ),
        ceilingFields(workspace),
        reasonField(true),
      ],
      load: () => loadAccount(workspace),
      foresee,
      async send(changes) {
        await call("PATCH", `/v1/workspaces/${name}`, { body: nestCeilings(changes) });
        return loadAccount(workspace);
      },
      inForce: ({ terms, standing }) => [terms.tier, terms.weight, terms.credit_micros, limitsInForce(standing)],
      changed: () => `Changed ${name}`,
      inVain: (after, before) =>
        !isSame(after.terms.overrides, before.terms.overrides) &&
        `Saved the ceilings of ${name}. The limits in force there stay as they were`,
    });
  });
}

/** @param {Workspace} workspace */
export function openSuspension({ name, suspended_reason }) {
  const suspended = !suspended_reason;
  const verb = suspended ? "Suspend" : "Resume";
  const effect = suspended
    ? "All its desktops close at once and its runs are cancelled. Its states are kept. Its members see the reason."
    : "It can start desktops again.";
  openDialog({
    title: `${verb} ${name}?`,
    verb,
    isDangerous: suspended,
    body: () => [h("p", {}, effect), reasonField(true)],
    async submit(form) {
      await call("PATCH", `/v1/workspaces/${name}`, { body: { suspended, reason: readText(form, "reason") } });
      return `${suspended ? "Suspended" : "Resumed"} ${name}`;
    },
  });
}
