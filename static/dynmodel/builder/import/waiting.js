// Finds the import that waits for the working copy to be published.

import { api } from "../api.js";
import { kept } from "../config.js";
import { refusal } from "../notices.js";

/** @typedef {{id: string, entity_uids: string[], options: object | null}} Waiting `options` is null if the files are gone. */
/** @typedef {{entities?: {uid: string}[]}} Model */

/** Release 0.1.0 noted a waiting import in the browser alone. */
const notedHere = kept("import");

/**
 * @param {{id: string, sources: {uid: string}[], options: object}} proposal
 * @returns {Waiting}
 */
export const waitingOf = ({ id, sources, options }) => ({ id, entity_uids: sources.map(({ uid }) => uid), options });

/**
 * @param {Waiting} waiting
 * @param {Model | null | undefined} model
 */
export const isIn = ({ entity_uids }, model) => (model?.entities ?? []).some(({ uid }) => entity_uids.includes(uid));

/**
 * Whether both are one upload, read in the same way.
 * @param {Waiting} one
 * @param {Waiting | null} other
 */
export const sameImport = (one, other) =>
  one.id === other?.id && JSON.stringify(one.options) === JSON.stringify(other.options);

/**
 * @param {Model} model
 * @returns {Promise<Waiting | null>}
 */
export async function findWaiting(model) {
  /** @type {{results: Waiting[]}} */
  const { results } = await api("GET", "model/working-copy/imports/?size=200");
  const found = results.filter((each) => isIn(each, model));
  if (found.length > 1) {
    throw refusal(
      gettext("The working copy has the entities of two imports. Remove those of one, and import it later."),
    );
  }
  return found[0] ?? (await findNotedHere(model));
}

/**
 * The note is dropped once the text is without its entities, since a later one of that name would get the same uid.
 * @param {Model} model
 * @returns {Promise<Waiting | null>}
 */
async function findNotedHere(model) {
  const id = notedHere.get();
  if (!id) return null;
  try {
    const proposal = await api("GET", `imports/${id}/`);
    if (proposal.status !== "LOADED" && isIn(waitingOf(proposal), model)) return waitingOf(proposal);
  } catch (error) {
    if (/** @type {{code?: string}} */ (error).code !== "NOT_FOUND") throw error;
  }
  notedHere.set(null);
  return null;
}
