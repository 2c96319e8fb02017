// The samples of the records that a publish would create.

import { table } from "../dom.js";

/** @typedef {{id: number, value: any, rows?: number, spellings?: string[]}} Sample */

/** @param {unknown} value */
function shown(value) {
  if (Array.isArray(value) && value.every((each) => typeof each !== "object")) return value.join(", ");
  return typeof value === "object" && value !== null ? JSON.stringify(value) : String(value ?? "–");
}

/** @type {Record<string, (samples: Sample[]) => HTMLElement>} */
const TABLES = {
  RECORDS_CREATED: (samples) => {
    const names = [...new Set(samples.flatMap(({ value }) => Object.keys(value)))];
    const heading = (/** @type {string} */ name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
    return table(
      [gettext("New record"), ...names.map(heading)],
      samples.map(({ id, value }) => [String(id), ...names.map((name) => shown(value[name]))]),
    );
  },
  MISSING_RECORDS_CREATED: (samples) => {
    const columns = samples.some(({ spellings }) => spellings?.length) ? 3 : 2;
    return table(
      [gettext("New record"), gettext("Links to it"), gettext("Also spelt")].slice(0, columns),
      samples.map(({ value, rows, spellings }) => [value, rows?.toLocaleString(), shown(spellings)].slice(0, columns)),
    );
  },
};

/**
 * Undefined for a finding about anything else.
 * @param {{code: string, samples?: Sample[]}} finding
 */
export const createdRecords = ({ code, samples }) => (samples?.length ? TABLES[code]?.(samples) : undefined);
