// How many restored copies of a state or an image are kept waiting.
import { callUnchecked } from "../api.js";
import { h } from "../dom.js";
import { openEdit } from "../edit_dialog.js";
import { quantity } from "../fields.js";
import { count } from "../format.js";
import { COUNT } from "../units.js";
import { button } from "../widgets.js";

const ABOUT =
  "A start is faster if a restored copy is waiting for it. Copies come out of the host's spares, so there may be fewer.";

/** @param {number} ready */
const copies = (ready) => count(ready, "copy", "copies");

/** @param {string} name @param {number} ready @param {string} path of the state or image */
export function readyButton(name, ready, path) {
  const title = `Ready copies of ${name}`;
  const ask = () =>
    openEdit({
      title,
      body: () => [h("p", {}, ABOUT), quantity("Copies", "ready", COUNT, { value: ready, blank: 0, placeholder: "0" })],
      /** @returns {Promise<{ready: number}>} */
      load: () => callUnchecked("GET", path),
      send: (body) => callUnchecked("PATCH", path, { body }),
      inForce: (now) => now.ready,
      changed: (after) => `Keeping ${copies(after.ready)} of ${name} ready`,
    });
  return button(copies(ready), ask, { title, "aria-label": `${copies(ready)} of ${name} ready` });
}
