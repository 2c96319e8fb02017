import { element, format } from "../dom.js";

/**
 * @typedef {{before: number, after: number, gained: number}} RecordCount
 * @typedef {{usernames: string[], users: number, groups: string[], view: RecordCount, change: RecordCount,
 *   delete: RecordCount, add: "any" | "some" | "none"}} MemberAccess
 * @typedef {{label: string, records: number, seen_by_nobody: number | null, members: MemberAccess[],
 *   more_users: number, empty_groups: string[]}} EntityAccess
 */

/**
 * @param {string} text
 * @param {number} count
 */
const withCount = (text, count) => format(text, { count: count.toLocaleString() });

/** @param {string} text */
const note = (text) => element("span", { className: "quiet" }, text);

/** @param {RecordCount} count */
function countCell({ before, after, gained }) {
  return element(
    "td",
    {},
    element("strong", {}, after.toLocaleString()),
    gained > 0 && [" ", element("span", { className: "badge changed" }, withCount(gettext("%(count)s new"), gained))],
    before !== after && [" ", note(withCount(gettext("now %(count)s"), before))],
  );
}

/** @param {MemberAccess} member */
function memberRow(member) {
  const others = member.users - member.usernames.length;
  const adding = { any: gettext("Any"), some: gettext("Some"), none: gettext("None") };
  return element(
    "tr",
    {},
    element(
      "th",
      { scope: "row" },
      member.usernames.join(", "),
      others > 0 && ` ${withCount(gettext("and %(count)s more"), others)}`,
      " ",
      note(member.groups.join(", ")),
    ),
    [member.view, member.change, member.delete].map(countCell),
    element("td", {}, adding[member.add]),
  );
}

/** @param {number | null} count */
function unseen(count) {
  if (count === null) return gettext("There are too many users and records to count those that nobody would see.");
  if (count === 0) return gettext("Each record would be seen by at least one member.");
  const text = ngettext(
    "%(count)s record would be seen by nobody but superusers.",
    "%(count)s records would be seen by nobody but superusers.",
    count,
  );
  return element("strong", {}, withCount(text, count));
}

/**
 * How many of an entity's records each member would reach after the publish.
 * @param {EntityAccess} access
 */
export function accessTable({ label, records, seen_by_nobody, members, more_users, empty_groups }) {
  const headings = [gettext("Member"), gettext("May view"), gettext("May change"), gettext("May delete")];
  const head = [...headings, gettext("May add")].map((text) => element("th", { scope: "col" }, text));
  const total = withCount(ngettext("%(count)s record", "%(count)s records", records), records);
  const more = ngettext("%(count)s more member is not listed.", "%(count)s more members are not listed.", more_users);
  const empty = format(gettext("Groups with no members: %(groups)s."), { groups: empty_groups.join(", ") });
  return element(
    "section",
    { className: "access" },
    element("h4", {}, label, " ", note(total)),
    members.length > 0 &&
      element("table", {}, element("thead", {}, element("tr", {}, head)), element("tbody", {}, members.map(memberRow))),
    element(
      "p",
      {},
      unseen(seen_by_nobody),
      more_users > 0 && ` ${withCount(more, more_users)}`,
      empty_groups.length > 0 && ` ${empty}`,
    ),
  );
}
