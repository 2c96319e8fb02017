import { csrfToken } from "../api.js";
import { config } from "../config.js";
import { element } from "../dom.js";

/**
 * A button that keeps the run as an example, and opens that beside the builder.
 * @param {string} runId
 */
export function keepRunButton(runId) {
  const token = element("input", { type: "hidden", name: "csrfmiddlewaretoken" });
  const onsubmit = () => {
    token.value = csrfToken();
  };
  return element(
    "form",
    { method: "post", action: `${config.datasets}keep/${runId}/`, target: "_blank", onsubmit },
    token,
    // So that a double click acts once.
    element("input", { type: "hidden", name: "nonce", value: String(Math.random()) }),
    element("button", { type: "submit" }, gettext("Add to a dataset")),
  );
}
