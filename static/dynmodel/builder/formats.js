// The ways in which dates and numbers can be written, as an import or a change of type asks for them.

/** @returns {Record<string, Record<string, string>>} By the key that holds it, the words for each way. */
export const formats = () => ({
  date_order: { dmy: gettext("Day first"), mdy: gettext("Month first"), ymd: gettext("Year first") },
  decimal_mark: {
    point: gettext("The point is the decimal mark"),
    comma: gettext("The comma is the decimal mark"),
  },
});

/** @returns {Record<string, string>} */
export const formatNames = () => Object.assign({}, ...Object.values(formats()));
