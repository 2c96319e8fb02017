import { api } from "../api.js";

/** @typedef {{id: string, number: number, created_date: string, changes: {message: string}[]}} Version */

/**
 * The number of the version by which all that a plan changes had been published, or null. A conversation has a receipt
 * only for a publish that was made with it open, so this compares the changes themselves.
 * @param {object[]} steps
 * @param {string} askedAt
 * @returns {Promise<number | null>}
 */
export async function publishedIn(steps, askedAt) {
  /** @type {{results: Version[]}} */
  const { results } = await api("GET", "model/versions/?size=200");
  const since = results.filter(({ created_date }) => new Date(created_date) > new Date(askedAt));
  if (!since.length) return null;
  const missing = new Set(await changesOf(steps, results[since.length]));
  if (!missing.size) return null;
  for (const { number, changes } of since.reverse()) {
    for (const { message } of changes) missing.delete(message);
    if (!missing.size) return number;
  }
  return null;
}

/**
 * There are none if the steps do not fit that version, as when they were planned on unpublished edits.
 * @param {object[]} operations
 * @param {Version | undefined} baseline
 * @returns {Promise<string[]>}
 */
async function changesOf(operations, baseline) {
  const candidate_yaml = baseline ? (await api("GET", `model/versions/${baseline.id}/`)).content : "entities: []";
  const from = { baseline_version_id: baseline?.id ?? null, candidate_yaml };
  try {
    const draft = await api("POST", "model/operations/", { ...from, operations });
    /** @type {{changes: Version["changes"]}} */
    const { changes } = await api("POST", "model/outline/", draft);
    return changes.map(({ message }) => message);
  } catch (error) {
    if (["INVALID_ARGUMENT", "MODEL_INVALID"].includes(/** @type {{code: string}} */ (error).code)) return [];
    throw error;
  }
}
