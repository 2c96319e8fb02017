import { api } from "../api.js";
import { config } from "../config.js";
import { byId, element, fill, format, when } from "../dom.js";
import { button, reporting, userAction } from "../notices.js";

const PAGE_SIZE = 10;
const PAUSE_MILLISECONDS = 200;

/** The dialog that lists and searches all conversations. */
export function setUpConversations(open) {
  let [latest, timer] = [0, null];

  async function show(page) {
    const mine = ++latest;
    const query = new URLSearchParams({ page, size: PAGE_SIZE, search: byId("conversation-search").value });
    const { count, results } = await api("GET", `conversations/?${query}`);
    if (mine !== latest) return;
    const pages = Math.ceil(count / PAGE_SIZE);
    fill(
      byId("conversation-list"),
      results.map(item),
      !count && element("li", { className: "quiet" }, gettext("None found.")),
    );
    fill(
      byId("conversation-pages"),
      pages > 1 && [
        button(gettext("Newer"), () => show(page - 1), { disabled: page === 1, "data-key": "page:newer" }),
        button(gettext("Older"), () => show(page + 1), { disabled: page === pages, "data-key": "page:older" }),
        element("span", { className: "quiet" }, format(gettext("Page %(page)s of %(pages)s"), { page, pages })),
      ],
    );
  }

  function item({ id, title, last_modified_date }) {
    const choose = userAction(() => open(id));
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      byId("conversations").close();
      choose();
    };
    const link = element("a", { href: `${config.page}?conversation=${id}`, onclick }, title);
    return element("li", {}, link, element("span", { className: "quiet" }, when(last_modified_date)));
  }

  byId("show-conversations").onclick = userAction(async () => {
    await show(1);
    byId("conversations").showModal();
  });
  byId("conversation-search").oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(
      reporting(() => show(1)),
      PAUSE_MILLISECONDS,
    );
  };
  byId("new-conversation").onclick = userAction(async () => {
    await open(null);
    byId("message").focus();
  });
}
