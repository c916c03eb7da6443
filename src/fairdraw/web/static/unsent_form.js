// Keeps a form that met an ended session, in this tab alone, and offers to send it once its sender is back.
"use strict";

{
  const NAME = "fairdraw:form";
  const meta = (name) => document.querySelector(`meta[name=${name}]`)?.content;
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  const store = (form) => {
    try {
      if (form) sessionStorage.setItem(NAME, JSON.stringify(form));
      else sessionStorage.removeItem(NAME);
    } catch {
      // Storage is full or forbidden, so the form is sent as ever but cannot be offered again.
    }
  };
  const stored = () => {
    try {
      return JSON.parse(sessionStorage.getItem(NAME));
    } catch {
      return null;
    }
  };

  addEventListener("submit", ({ target: form, submitter, defaultPrevented }) => {
    const fields = [...new FormData(form, submitter)].filter(([, value]) => typeof value === "string");
    const names = fields.map(([name]) => name);
    if (defaultPrevented || !names.includes("once")) return;
    if (form.querySelector("[type=password]")) return store(null);
    store({
      sender: meta("sender"),
      action: submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.pathname,
      label: form.dataset.label ?? submitter?.textContent.trim() ?? "",
      fields: fields.filter(([name]) => name !== "csrf"),
    });
  });

  const offer = ({ action, label, fields }) => {
    const form = make("form", { id: "unsent", className: "notice warn row", method: "post", action });
    form.dataset.label = label;
    const words = `Your session had ended, so ${label ? `“${label}”` : "the form"} was not sent. What you typed is kept, though this page does not show it.`;
    const discard = make("button", { type: "button", textContent: "Discard it" });
    discard.onclick = () => {
      store(null);
      form.remove();
    };
    form.append(make("span", { textContent: words, role: "alert" }));
    form.append(make("button", { className: "primary", textContent: "Send it now" }), discard);
    for (const [name, value] of [["csrf", meta("csrf")], ...fields]) {
      form.append(make("input", { type: "hidden", name, value }));
    }
    document.querySelector("main").prepend(form);
  };

  const address = new URL(location);
  const form = stored();
  const wasRefused = address.searchParams.has("unsent");
  if (wasRefused) {
    address.searchParams.delete("unsent");
    if (form) form.unsent = true;
  }
  // This also turns a page that a POST gave, such as a failed sign-in, into one that reloads by GET.
  history.replaceState(history.state, "", address);

  const warn = (words) =>
    document.querySelector("main").prepend(make("p", { className: "notice warn", role: "alert", textContent: words }));

  const sender = meta("sender");
  if (!form?.unsent || (sender && sender !== form.sender)) {
    store(null);
    // It had a password, or someone else has signed in from another tab.
    if (wasRefused) warn("The session of that page had ended, so its form was not sent.");
  } else {
    store(form);
    if (sender) {
      offer(form);
    } else {
      const words = "Your session has ended. Sign in again, and you can send what you typed.";
      document.querySelector("main h1")?.after(make("p", { className: "notice warn", role: "status", textContent: words }));
    }
  }
}
