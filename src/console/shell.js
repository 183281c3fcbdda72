// What surrounds a page: the navigation, the workspace, and warnings that hold everywhere.
/** @import {View} from "./dom.js" */
/** @import {Section} from "./routes.js" */
/** @import {Standing, Workspace} from "./types.js" */
import { banners } from "./banners.js";
import { elementById, h } from "./dom.js";
import { icon } from "./icons.js";
import { openSections } from "./routes.js";
import { session } from "./session.js";
import { showShortcuts } from "./shortcuts.js";
import { signOut } from "./sign_in.js";
import { switchTheme } from "./theme.js";
import { iconButton, notice } from "./widgets.js";
import { workspacePicker } from "./workspace_picker.js";

const brand = () => h("div.brand", {}, h("img", { src: "icon.svg", alt: "" }), "deskd");

/** @param {Section | undefined} current */
function navigation(current) {
  const links = openSections().map((section, index) => [
    section.path === "/host" && h("small", {}, "Operator"),
    h(
      "a",
      { href: `#${section.path}`, "aria-current": section === current && "page", "aria-keyshortcuts": index + 1 },
      icon(section.icon),
      section.name,
    ),
  ]);
  return h("nav", { "aria-label": "Sections" }, links);
}

/** @param {View} status */
function account(status) {
  return h(
    "div.account",
    {},
    h("div", {}, h("strong", { id: "role" }, session.caller.role), status),
    iconButton("keyboard", "Keyboard shortcuts", showShortcuts, { "aria-keyshortcuts": "?" }),
    iconButton("theme", "Switch between light and dark", switchTheme),
    iconButton("leave", "Sign out", signOut),
  );
}

/**
 * @param {{section?: Section, status: View, standing?: Standing, workspaces?: Workspace[]}} state
 * @param {View} page
 */
export function shell({ section, status, standing, workspaces = [] }, page) {
  const isForHost = section?.pages[""]?.spansHost;
  return h(
    "div.shell",
    {},
    h("button.skip", { onclick: () => elementById("main").focus() }, "Skip to the page"),
    h("aside", {}, brand(), workspacePicker(workspaces), navigation(section), account(status)),
    h("main", { id: "main", tabindex: -1 }, standing && !isForHost && banners(standing), page),
  );
}

/** @param {string} why */
export function signedOut(why) {
  return h(
    "main.signed-out.card",
    {},
    brand(),
    h("h1", {}, "Sign in with a link"),
    why && notice("", why),
    h("p", {}, "Run this where you use deskd, and open the link that it prints. Each link works once."),
    h("pre", {}, "deskctl console"),
  );
}
