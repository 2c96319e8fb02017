// Django labels its search box with an icon alone, which is not enough once the box has a help text.
addEventListener("DOMContentLoaded", () => {
  const box = document.getElementById("searchbar");
  if (box) box.ariaLabel = box.labels[0].querySelector("img")?.alt ?? null;
});
