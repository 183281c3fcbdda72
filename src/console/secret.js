// A key or a link that is shown only once.
import { h } from "./dom.js";
import { toast } from "./toast.js";
import { button } from "./widgets.js";

/** @param {string} text */
export function secretBox(text) {
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => toast("Copied"),
      () => toast("Select it and copy it by hand.", true),
    );
  // A page that is not served from localhost or over HTTPS has no clipboard.
  return h("div.secret", {}, h("pre", {}, text), isSecureContext && button("Copy", copy));
}
