// The images that a workspace can start from, and for the operator those of every workspace.
/** @import {Page} from "../page.js" */
/** @import {Image} from "../types.js" */
import { call, getAll, Problem } from "../api.js";
import { confirm } from "../dialog.js";
import { h } from "../dom.js";
import { bytes, count, size } from "../format.js";
import { isOperator, session } from "../session.js";
import { table } from "../table.js";
import { attempt } from "../toast.js";
import { badge, button, code, empty, heading, time, twoLines } from "../widgets.js";
import { openPublish } from "./desktop_actions.js";
import { deviceNote } from "./network_fields.js";
import { readyButton } from "./ready.js";
import { resourcesHeading } from "./resources.js";
import { openCreate } from "./start_dialogs.js";

const EVENTS = ["published", "started", "saved", "closed"];

function choosePublished() {
  return attempt(async () => {
    const running = (await getAll("/v1/desktops")).filter(({ status }) => status === "running");
    if (running.length === 0) throw new Problem("No desktop is running. Start one and set it up, then publish it.");
    openPublish(running);
  });
}

/** @param {Image} image */
function confirmDelete({ name, id, workspace }) {
  const whose = workspace ? `It belongs to the workspace ${workspace}.` : "It is the host's: every workspace loses it.";
  confirm(`Delete ${name}?`, `${whose} This cannot be undone.`, "Delete image", async () => {
    // With the id, neither a newer build nor another owner's image of the name can go in its place.
    const query = isOperator() ? { id, workspace: workspace ?? session.workspace } : { id };
    await call("DELETE", `/v1/images/${name}`, { query });
    return `Deleted ${name}`;
  });
}

/** @param {Image} image @param {Image[]} images */
function use({ name, workspace, published_on, desktops, states }, images) {
  const above = images.filter((other) => other.published_on === name && [null, other.workspace].includes(workspace));
  const parts = [
    desktops > 0 && count(desktops, "desktop"),
    states > 0 && count(states, "state"),
    !published_on && above.length > 0 && count(above.length, "published image"),
  ].filter(Boolean);
  return parts.length > 0 ? parts.join(", ") : h("span.muted", {}, "None");
}

/** @param {Image} image */
const made = ({ created_at, published_on }) =>
  twoLines(time(created_at), published_on ? `Published on ${published_on}` : "Built");

/** @param {Image} image */
function readyCopies({ name, ready }) {
  return readyButton(name, ready, `/v1/images/${name}`);
}

/** @param {Image[]} images @param {boolean} canStart */
function imageTable(images, canStart) {
  if (images.length === 0) return empty("image", "No images", "The operator builds one with: deskctl image build");
  /** @param {Image} image */
  const buttons = (image) => [
    canStart && button("Start", () => openCreate(image.name)),
    button("Delete", () => confirmDelete(image), {
      disabled: !image.workspace && !isOperator(),
      "aria-label": `Delete ${image.name}`,
    }),
  ];
  return h(
    "div.card",
    {},
    table(
      images,
      [
        ["Image", (image) => twoLines(image.name, code(image.id))],
        ["Owner", (image) => image.workspace ?? badge("", "Host")],
        ["Machine", (image) => `${size(image)}${deviceNote(image)}`],
        ["Made", made],
        ["Use", (image) => use(image, images)],
        ["Ready", (image) => canStart && readyCopies(image), "number"],
        ["Size", (image) => bytes(image.size_bytes), "number"],
        ["", buttons, "buttons"],
      ],
      (image) => image.id,
    ),
  );
}

/** @type {Page<Image[]>} */
export const imagesPage = {
  title: "Images",
  events: EVENTS,
  everyMs: 60_000,
  load: () => getAll("/v1/images"),
  view: (images) => [
    resourcesHeading(
      `${count(images.length, "image")}. No other workspace sees those that this one publishes.`,
      button("Publish a desktop", choosePublished),
    ),
    imageTable(images, true),
  ],
};

/** @type {Page<Image[]>} */
export const hostImagesPage = {
  title: "All images",
  events: EVENTS,
  everyMs: 60_000,
  spansHost: true,
  load: () => getAll("/v1/images", { all: true }),
  view: (images) => [
    heading("All images", "The host's and every workspace's, with their use in all workspaces."),
    imageTable(images, false),
  ],
};
