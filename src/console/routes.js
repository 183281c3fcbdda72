// The console's sections, and the pages in each.
/** @import {Page} from "./page.js" */
/** @import {IconName} from "./icons.js" */
import { auditPage, hostAuditPage } from "./pages/audit.js";
import { closedPage } from "./pages/closed.js";
import { desktopsPage } from "./pages/desktops.js";
import { episodePage } from "./pages/episode.js";
import { episodesPage } from "./pages/episodes.js";
import { hostPage } from "./pages/host.js";
import { hostImagesPage, imagesPage } from "./pages/images.js";
import { keysPage } from "./pages/keys.js";
import { limitsPage } from "./pages/limits.js";
import { networkPage } from "./pages/network.js";
import { pricesPage } from "./pages/prices.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { statesPage } from "./pages/states.js";
import { usagePage } from "./pages/usage.js";
import { workspacesPage } from "./pages/workspaces.js";
import { isOperator, mayManage } from "./session.js";

/**
 * @typedef {object} Section
 * @property {string} name
 * @property {string} path
 * @property {IconName} icon
 * @property {Record<string, Page<any>>} pages by what follows the section's path
 * @property {() => boolean} [isOpen] to this caller; the API is what enforces it
 */

/** @type {Section[]} */
export const SECTIONS = [
  {
    name: "Desktops",
    path: "/desktops",
    icon: "desktop",
    pages: {
      "": desktopsPage,
      "/states": statesPage,
      "/images": imagesPage,
      "/closed": closedPage,
      "/network": networkPage,
    },
  },
  {
    name: "Runs",
    path: "/runs",
    icon: "run",
    pages: { "": runsPage, "/show": runPage, "/episodes": episodesPage, "/episode": episodePage },
  },
  {
    name: "Usage",
    path: "/usage",
    icon: "chart",
    pages: { "": usagePage, "/limits": limitsPage, "/prices": pricesPage },
  },
  { name: "Keys", path: "/keys", icon: "key", pages: { "": keysPage }, isOpen: mayManage },
  { name: "Audit", path: "/audit", icon: "list", pages: { "": auditPage }, isOpen: mayManage },
  { name: "Host", path: "/host", icon: "host", pages: { "": hostPage }, isOpen: isOperator },
  { name: "Workspaces", path: "/workspaces", icon: "team", pages: { "": workspacesPage }, isOpen: isOperator },
  { name: "Host audit", path: "/host-audit", icon: "list", pages: { "": hostAuditPage }, isOpen: isOperator },
  { name: "All images", path: "/all-images", icon: "image", pages: { "": hostImagesPage }, isOpen: isOperator },
];

export const openSections = () => SECTIONS.filter((section) => section.isOpen?.() ?? true);

/** @param {string} path */
export function findRoute(path) {
  for (const section of openSections()) {
    for (const [rest, page] of Object.entries(section.pages)) {
      if (section.path + rest === path) return { section, page };
    }
  }
  return null;
}
