// The demo's links carry a key after the #, which no server or log ever sees. It replaces any session.
function signInFromLink() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return;
  history.replaceState(null, "", location.pathname);
  const form = Object.assign(document.createElement("form"), { method: "post", action: "/console/login" });
  for (const [name, value] of [["key", key], ["next", location.pathname]]) {
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }
  document.body.append(form);
  form.submit();
}

addEventListener("hashchange", signInFromLink);
signInFromLink();

// Browsers may keep a page for Back in spite of no-store, and its session may have ended by then.
addEventListener("pagehide", ({ persisted }) => persisted && document.body.replaceChildren());
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
