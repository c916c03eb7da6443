// Sends the forms that open a session. A fault then shows in place, and no reload or Back sends a password again.
"use strict";

{
  const WAIT_MS = 20000;
  const NO_ANSWER = { detail: "there was no answer from the server; try again in a moment" };

  // Returns the answer, or a problem document, which has a `detail`.
  const ask = async (path, fields) => {
    try {
      const response = await fetch(path, {
        method: "POST",
        headers: { Accept: "application/json" },
        body: new URLSearchParams(fields),
        signal: AbortSignal.timeout(WAIT_MS),
      });
      return response.status >= 500 ? NO_ANSWER : await response.json();
    } catch {
      return NO_ANSWER;
    }
  };

  const showFault = (place, { detail }) => {
    document.querySelector(".notice.bad")?.remove();
    const notice = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
    notice.textContent = `${detail[0].toUpperCase()}${detail.slice(1)}.`;
    place.prepend(notice);
  };

  const sendByScript = (form) => {
    let isSending = false;
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (isSending) return;
      isSending = true;
      const answer = await ask(form.action, new FormData(form));
      if (answer.next) return location.replace(answer.next);
      isSending = false;
      showFault(form, answer);
      const field = form.elements[answer.field] ?? form.elements.password ?? form.elements.key;
      field.focus();
      field.select();
    });
  };

  const openLink = async (form) => {
    const token = new URLSearchParams(location.hash.slice(1)).get("token");
    const cutShort = { detail: "this link is cut short; open all of it, with the part after the #" };
    const answer = token ? await ask("/console/join/check", { token }) : cutShort;
    if (answer.detail) {
      const refusal = document.getElementById("no-link");
      refusal.hidden = false;
      return showFault(refusal, answer);
    }
    const fields = form.elements;
    fields.token.value = token;
    fields.email.value = answer.email;
    fields.name.value = answer.name;
    fields.reveal.onchange = () => (fields.password.type = fields.reveal.checked ? "text" : "password");
    document.getElementById("role").textContent = answer.role;
    form.hidden = false;
    (answer.name ? fields.password : fields.name).focus();
  };

  document.querySelectorAll("form[data-sign-in]").forEach(sendByScript);
  const join = document.getElementById("join");
  if (join) {
    openLink(join);
    addEventListener("hashchange", () => location.reload()); // a new link, pasted into the same tab
  }
}
