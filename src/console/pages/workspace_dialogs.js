/** @import {Entered} from "../api.js" */
/** @import {CreateWorkspaceRequest, UpdateWorkspaceRequest, Workspace} from "../types.js" */
import { call, get } from "../api.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { input, onlyChanged, readQuantity, readText, reasonField, row, select } from "../fields.js";
import { COST } from "../format.js";
import { limitField, namesOf, readLimit } from "../limit_table.js";
import { attempt } from "../toast.js";
import { COUNT, MICROS } from "../units.js";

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
      async submit(form) {
        /** @type {Entered<CreateWorkspaceRequest>} */
        const body = { name: readText(form, "name"), tier: readText(form, "tier") };
        await call("POST", "/v1/workspaces", { body });
        return `Created ${body.name}`;
      },
    });
  });
}

/** @param {Workspace} workspace */
function ceilingFields({ ceilings, overrides }) {
  const fields = namesOf(ceilings).map((name) =>
    limitField(name, overrides[name], { prefix: "ceilings.", blank: "As the tier" }),
  );
  const help = h("p", {}, `Type "none" to lift one of the tier's ceilings. Spend is ${COST.toLowerCase()}.`);
  return h("details", {}, h("summary", {}, "Ceilings of its own"), help, h("div.pairs", {}, fields));
}

/** @param {FormData} form @param {Workspace} workspace @returns {Entered<UpdateWorkspaceRequest>} */
function readTerms(form, workspace) {
  const names = namesOf(workspace.ceilings);
  const ceilings = Object.fromEntries(names.map((name) => [name, readLimit(form, name, "ceilings.")]));
  const changed = Object.entries(onlyChanged(ceilings, workspace.overrides));
  const terms = {
    tier: readText(form, "tier"),
    weight: readQuantity(form, "weight", COUNT),
    credit_micros: readQuantity(form, "credit_micros", MICROS) ?? 0,
  };
  return {
    ...onlyChanged(terms, workspace),
    ceilings: Object.fromEntries(changed.map(([name, value]) => [name, value === undefined ? "tier" : value])),
    reason: readText(form, "reason"),
  };
}

/** @param {Workspace} workspace */
export function openTerms(workspace) {
  return attempt(async () => {
    const tier = await tierField(workspace.tier);
    openDialog({
      title: `Terms of ${workspace.name}`,
      verb: "Apply",
      isWide: true,
      body: () => [
        row(
          tier,
          input("Weight", "weight", { value: workspace.weight, inputmode: "numeric" }, "Its share of the queue."),
          input("Credit, in dollars", "credit_micros", { value: MICROS.write(workspace.credit_micros) }, `${COST}.`),
        ),
        ceilingFields(workspace),
        reasonField(true),
      ],
      async submit(form) {
        await call("PATCH", `/v1/workspaces/${workspace.name}`, { body: readTerms(form, workspace) });
        return `Changed ${workspace.name}`;
      },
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
