// How many restored copies of a state or an image are kept waiting.
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { input, readQuantity } from "../fields.js";
import { count } from "../format.js";
import { COUNT } from "../units.js";
import { button } from "../widgets.js";

const ABOUT =
  "A start is faster if a restored copy is waiting for it. Copies come out of the host's spares, so there may be fewer.";

/** @param {number} ready */
const copies = (ready) => count(ready, "copy", "copies");

/** @param {string} name @param {number} ready @param {(body: {ready: number}) => Promise<unknown>} change */
export function readyButton(name, ready, change) {
  const title = `Ready copies of ${name}`;
  const ask = () =>
    openDialog({
      title,
      verb: "Apply",
      body: () => [h("p", {}, ABOUT), input("Copies", "ready", { value: ready, inputmode: "numeric" })],
      async submit(form) {
        const body = { ready: readQuantity(form, "ready", COUNT) ?? 0 };
        await change(body);
        return `Keeping ${copies(body.ready)} of ${name} ready`;
      },
    });
  return button(copies(ready), ask, { title, "aria-label": `${copies(ready)} of ${name} ready` });
}
