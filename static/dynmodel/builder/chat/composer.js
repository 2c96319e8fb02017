import { kept } from "../config.js";
import { byId } from "../dom.js";
import { userAction } from "../notices.js";

/** The box for the next message. Its text survives a reload, and leaves it only once the server has taken it. */
export function setUpComposer(send) {
  const [box, unsent, automatic] = [byId("message"), kept("message", "sessionStorage"), kept("automatic")];
  const put = (text) => {
    box.value = text;
    unsent.set(text);
  };
  box.value ||= unsent.get() ?? "";
  box.oninput = () => unsent.set(box.value);
  box.onkeydown = ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) byId("composer").requestSubmit();
  };
  byId("automatic").checked = automatic.get() ?? false;
  byId("automatic").onchange = ({ target }) => automatic.set(target.checked);

  const submit = userAction(async () => {
    const text = box.value;
    box.focus();
    await send(text, () => box.value === text && put(""));
  });
  byId("composer").onsubmit = (event) => {
    event.preventDefault();
    if (!byId("send").disabled && box.value.trim()) submit();
  };
  for (const starter of byId("starters").children) {
    starter.onclick = () => {
      put([box.value.trim(), starter.value].filter(Boolean).join("\n"));
      box.focus();
    };
  }
  byId("show-commands")?.addEventListener("click", () => byId("commands").showModal());
}

export const approvalMode = () => (byId("automatic").checked ? "AUTOMATIC" : "MANUAL");
