/** The elements of a list as they are now, and then those that were removed, each with its `mark`. */
export function marked(before = [], after = [], changes = []) {
  const old = new Set(before.map(({ uid }) => uid));
  const kept = new Set(after.map(({ uid }) => uid));
  const changed = new Set(changes.filter(({ kind }) => kind !== "reordered").map(({ uid }) => uid));
  const markOf = ({ uid }) => (!old.has(uid) ? "added" : changed.has(uid) ? "changed" : null);
  return [
    ...after.map((each) => ({ ...each, mark: markOf(each) })),
    ...before.filter(({ uid }) => !kept.has(uid)).map((each) => ({ ...each, mark: "removed" })),
  ];
}

/** An outline's entities or enumerations, with their attributes or values marked too. */
export function markedOwners({ baseline, document, changes }, key, childKey) {
  const old = new Map((baseline[key] ?? []).map((each) => [each.uid, each]));
  return marked(baseline[key], document[key], changes).map((owner) => {
    const children = marked(old.get(owner.uid)?.[childKey], owner.mark === "removed" ? [] : owner[childKey], changes);
    return {
      ...owner,
      [childKey]: children,
      mark: owner.mark ?? (children.some(({ mark }) => mark) ? "changed" : null),
    };
  });
}

export const isKept = ({ mark }) => mark !== "removed";

export const markName = (mark) =>
  ({ added: gettext("added"), changed: gettext("changed"), removed: gettext("removed") })[mark];

export const MARK_SIGNS = { added: "+", changed: "•", removed: "−" };
