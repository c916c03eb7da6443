const form = document.getElementById("upload");
const preview = document.getElementById("preview");

function say(text, look = "") {
  preview.replaceChildren(Object.assign(document.createElement("p"), { className: `notice ${look}`, textContent: text }));
}

async function send(dryRun) {
  const [file] = document.getElementById("file").files;
  if (file.size > form.dataset.bytesMax) {
    return say(`This file is over ${form.dataset.bytesMax / 1e6} MB. Use \`fairdraw codes import\` for it.`, "bad");
  }
  const options = new URLSearchParams(new FormData(form));
  if (dryRun) options.set("dry_run", "on");
  say(dryRun ? "Reading…" : "Storing…");
  form.inert = true; // so that what is stored is what was previewed
  try {
    const headers = { "X-CSRF-Token": document.querySelector("meta[name=csrf]").content };
    const answer = await fetch(`${form.action}?${options}`, { method: "POST", headers, body: file });
    if (!answer.ok) return say((await answer.json()).detail, "bad");
    preview.innerHTML = await answer.text();
  } catch {
    return say("There was no answer. Send the file again: no code is stored twice.", "bad");
  } finally {
    form.inert = false;
  }
  const stored = preview.querySelector("[data-stored]");
  if (stored) location.assign(`?stored=${stored.dataset.stored}`);
  document.getElementById("store")?.addEventListener("click", () => send(false));
}

form?.addEventListener("submit", (event) => {
  event.preventDefault();
  send(true);
});
form?.addEventListener("input", () => preview.replaceChildren());
document.getElementById("generate")?.addEventListener("submit", (event) => {
  event.submitter.disabled = true;
});
