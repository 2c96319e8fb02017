// Refuses a file that is too large as it is chosen. It listens on the document, since inline rows are added later.
document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || !target.dataset.tooLarge) return;
  const isTooLarge = (target.files?.[0]?.size ?? 0) > Number(target.dataset.maxBytes);
  // The admin's forms are sent without validation, so the file must not stay chosen.
  if (isTooLarge) target.value = "";
  target.setCustomValidity(isTooLarge ? target.dataset.tooLarge : "");
  target.reportValidity();
});
