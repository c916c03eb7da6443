// Shows the player's page for the form as it stands. Each one is posted into a frame of its own, so that it has
// the player's security policy, adds nothing to the history, and replaces the last only once it has loaded.
const form = document.getElementById("editor");
const phone = document.getElementById("phone");

const PAUSE_MS = 400;

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

if (phone) {
  const fold = phone.closest("details");
  const note = document.getElementById("looks-note");
  const language = document.getElementById("looks-language");
  const builtIn = [...language.options];
  let loading = null;
  let timer;
  let count = 0;

  const send = (target) => {
    const copy = make("form", { method: "post", action: "/console/looks", target, hidden: true });
    for (const [name, value] of [...new FormData(form), ["looks_language", language.value]]) {
      const isNeeded = (value || name.endsWith(".was")) && !["once", "aside"].includes(name);
      if (isNeeded) copy.append(make("input", { type: "hidden", name, value }));
    }
    document.body.append(copy);
    copy.submit();
    copy.remove();
  };

  const arrived = (frame) => {
    const page = frame.contentDocument; // there is none if the frame was refused, as the sign-in page is
    if (page?.URL === "about:blank") return;
    loading = null;
    if (page?.getElementById("setup")) {
      for (const other of phone.querySelectorAll("iframe:not(.loading)")) other.remove();
      frame.className = "";
      frame.onload = null;
      note.textContent = "";
      return;
    }
    const fault = page?.getElementById("looks-fault")?.textContent;
    note.textContent = fault ? `This is not shown yet. ${fault}` : "The page cannot be shown now. Preview says why.";
    frame.remove();
  };

  const offerLanguages = () => {
    const chosen = language.value;
    const typed = [...form.querySelectorAll("#texts [name$='.tag']")].map((each) => each.value.trim().toLowerCase());
    const own = new Set(typed.filter((tag) => tag && !builtIn.some((option) => option.value === tag)));
    language.replaceChildren(...builtIn, ...[...own].map((tag) => new Option(tag)));
    language.value = chosen;
    language.selectedIndex = Math.max(0, language.selectedIndex);
  };

  const refresh = () => {
    if (!fold.open) return;
    offerLanguages();
    loading?.remove();
    count += 1;
    const frame = make("iframe", { name: `looks-${count}`, title: "The player’s page", className: "loading" });
    loading = phone.appendChild(frame);
    frame.onload = () => arrived(frame);
    send(frame.name);
  };

  const refreshSoon = () => {
    clearTimeout(timer);
    timer = setTimeout(refresh, PAUSE_MS);
  };

  form.addEventListener("input", refreshSoon);
  fold.addEventListener("toggle", refresh);
  language.addEventListener("input", (event) => {
    event.stopPropagation(); // it is no change of the rules
    refresh();
  });
  refresh();
}
