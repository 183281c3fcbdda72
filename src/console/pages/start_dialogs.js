// Starting desktops from an image, a desktop or a state.
/** @import {Entered} from "../api.js" */
/** @import {View} from "../dom.js" */
/** @import {Form} from "../form.js" */
/** @import {Start} from "../quoted_dialog.js" */
/** @import {Desktop, Desktops, ForkRequest} from "../types.js" */
/** @import {Network} from "./network_fields.js" */
import { getAll, Problem } from "../api.js";
import { h } from "../dom.js";
import {
  checkbox,
  quantity,
  readLabels,
  readQuantity,
  readText,
  recordField,
  row,
  select,
  textarea,
} from "../fields.js";
import { count, duration, size } from "../format.js";
import { openQuotedDialog } from "../quoted_dialog.js";
import { attempt } from "../toast.js";
import { COUNT, DURATION } from "../units.js";
import { idleFields, lifetimeField } from "./lifetime.js";
import { deviceNote, networkFields, readNetwork } from "./network_fields.js";

/** @param {string} countLabel @param {{network?: Network, record?: boolean}} [inherited] @param {View} [extra] */
function leaseFields(countLabel, inherited, extra) {
  return [
    row(
      quantity(countLabel, "count", COUNT, { value: 1, least: 1 }),
      lifetimeField("ttl", "Default, or such as 30 min"),
    ),
    networkFields("network", inherited?.network ?? "none", Boolean(inherited?.network)),
    recordField(inherited?.record),
    h(
      "details",
      {},
      h("summary", {}, "Labels and more"),
      textarea("Labels", "labels", "team=search", "One NAME=VALUE a line."),
      idleFields(),
      quantity("Wait for room up to", "wait", DURATION, { placeholder: "Do not wait" }),
      extra,
    ),
  ];
}

/** @param {Form} form @returns {Entered<ForkRequest>} */
function readLease(form) {
  return {
    count: readQuantity(form, "count") ?? 1,
    ttl: readQuantity(form, "ttl"),
    idle_timeout: readQuantity(form, "idle_timeout"),
    on_idle: readText(form, "on_idle"),
    wait: readQuantity(form, "wait"),
    labels: readLabels(form),
    record: form.has("record"),
    network: readNetwork(form, "network"),
  };
}

/** @param {Desktops | Desktop} answer */
const desktopsOf = (answer) => ("items" in answer ? answer.items : [answer]);

/** @param {Desktops | Desktop} answer */
function onStarted(answer) {
  const [first, ...others] = desktopsOf(answer);
  return `Started ${others.length ? count(1 + others.length, "desktop") : first?.id} for ${duration(first?.ttl ?? 0)}`;
}

/** @param {Desktops | Desktop} answer */
function made(answer) {
  const ids = desktopsOf(answer).map(({ id }) => id);
  return ids.length === 1 ? `Desktop ${ids[0]} is running.` : `Desktops ${ids.join(", ")} are running.`;
}

/** @param {string} [chosen] an image's name */
export function openCreate(chosen = "default") {
  return attempt(async () => {
    const images = await getAll("/v1/images");
    if (images.length === 0)
      throw new Problem("There is no image yet. The operator builds one with: deskctl image build");
    openQuotedDialog({
      title: "New desktop",
      verb: "Start",
      body: () => [
        select(
          "Image",
          "image",
          images.map((image) => [image.name, `${image.name} (${size(image)}${deviceNote(image)})`]),
          chosen,
        ),
        leaseFields("How many"),
      ],
      /** @returns {Start} */
      read(form) {
        const image = readText(form, "image");
        return { path: `/v1/images/${image}/fork`, request: { image, ...readLease(form) } };
      },
      made,
      onStarted,
    });
  });
}

/** @param {"desktop" | "state"} kind @param {{id: string, name?: string | null, network?: Network, record?: boolean}} source */
export function openFork(kind, { id, name, network, record }) {
  const isDesktop = kind === "desktop";
  openQuotedDialog({
    title: isDesktop ? `Fork ${id}` : `Start from ${name ?? id}`,
    verb: isDesktop ? "Fork" : "Start",
    body: () => [
      h("p", {}, `Each copy begins with this ${kind}'s memory, processes, screen, disk and labels.`),
      leaseFields(
        "Copies",
        { network, record },
        isDesktop && checkbox("Close this desktop, and give its slot to a copy", "close_parent"),
      ),
    ],
    /** @returns {Start} */
    read: (form) => ({
      path: `/v1/${kind}s/${id}/fork`,
      request: { [kind]: id, close_parent: form.has("close_parent"), ...readLease(form) },
    }),
    made,
    onStarted,
  });
}
