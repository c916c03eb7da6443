// The field in which a player exchanges a pack's code for chances.
"use strict";

class ExchangeForm {
  static REFUSALS = new Map([
    ["unknown_code", "pack_unknown"],
    ["invalid_request", "pack_unknown"],
    ["already_redeemed", "pack_used"],
    ["limit_reached", "pack_used"],
    ["expired", "pack_expired"],
    ["voided", "pack_voided"],
    ["held", "pack_held"],
    ["wrong_set", "pack_wrong"],
    ["rehearsal_code", "pack_wrong"],
    ["wrong_owner", "pack_not_yours"],
    ["not_open", "ended"],
  ]);

  // `granted` is given each grant that a code brought.
  constructor(granted) {
    Object.assign(this, { granted, form: byId("exchange"), input: byId("pack-code"), status: byId("pack-status") });
    this.form.onsubmit = (event) => {
      event.preventDefault();
      this.send();
    };
    this.input.oninput = () => this.say("");
    this.clear();
  }

  clear() {
    this.input.value = "";
    this.unanswered = null;
    this.setSending(false);
    this.say("");
  }

  setSending(sending) {
    this.sending = this.input.readOnly = sending;
    this.form.querySelector("button").setAttribute("aria-disabled", sending);
  }

  say(text, isFault = false) {
    this.status.textContent = text;
    this.input.setAttribute("aria-invalid", isFault);
  }

  async send() {
    const code = this.input.value.trim();
    if (this.sending) return;
    if (!code) {
      if (!this.status.textContent) this.input.focus(); // or else it is the rest of a double tap
      return;
    }
    // A code whose answer was lost goes again with its key, or the player would be told that it was used.
    if (this.unanswered?.code !== code) this.unanswered = { code, key: newKey() };
    this.setSending(true);
    this.say("");
    if (!token) askAfresh();
    const headers = { "content-type": "application/json", "idempotency-key": this.unanswered.key };
    const answer = await callWithRenewal(`${api}/exchanges`, { method: "POST", headers, body: JSON.stringify({ code }) });
    this.setSending(false);
    if (answer.status !== 200) return this.say(fill(...this.refusalInWords(answer)), true);
    this.clear();
    this.say(fill("pack_added", { count: answer.body.count.toLocaleString(LOCALE) }));
    this.input.blur(); // a phone's keyboard would cover the game
    this.granted(answer.body);
  }

  refusalInWords({ status, body, waitS }) {
    if (status === 401) return ["expired"];
    if (status === 429) return ["pack_wait", { minutes: Math.ceil(waitS / 60) }];
    if (body.reason === "not_yet_valid") return ["pack_not_yet", { time: when(body.valid_from) }];
    if (body.limit === "grants") return ["pack_too_many"];
    return [ExchangeForm.REFUSALS.get(body.reason) ?? "pack_failed"];
  }
}
