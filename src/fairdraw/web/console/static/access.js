// The pages for keys and staff: a line on the chosen role, and a button that copies a new key or link.
"use strict";

{
  const role = document.querySelector("select[name=role]");
  const describeRole = () => {
    const hint = role.closest("label").querySelector(".hint");
    if (hint) hint.textContent = role.selectedOptions[0].dataset.summary;
  };
  if (role) {
    role.addEventListener("change", describeRole);
    addEventListener("pageshow", describeRole); // Back may have restored a choice
  }

  const copy = document.getElementById("copy");
  copy?.addEventListener("click", async () => {
    const secret = document.getElementById("secret");
    try {
      await navigator.clipboard.writeText(secret.textContent);
      copy.textContent = "Copied";
    } catch {
      // Browsers give no clipboard to a page that came over plain HTTP.
      getSelection().selectAllChildren(secret);
      copy.textContent = "Selected: copy it yourself";
    }
  });
}
