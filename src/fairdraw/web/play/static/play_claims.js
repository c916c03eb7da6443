// The form by which a winner claims a prize. What they type stays in its fields, and goes when they sign out.
"use strict";

class ClaimForm {
  static ANSWER_CHARS_MAX = 1000;
  static FIELDS = new Map([
    ["name", { type: "text", autocomplete: "name" }],
    ["address", { rows: 3, autocomplete: "street-address" }],
    ["phone", { type: "tel", autocomplete: "tel" }],
    ["email", { type: "email", autocomplete: "email" }],
  ]);

  // `post` sends the answers, and gives the server's reply.
  constructor(lists, { id, prize, claim }, post) {
    const { texts } = lists;
    Object.assign(this, { lists, texts, post, claim, sending: false, correcting: false, problem: null, owed: false });
    const box = (this.box = Object.assign(document.createElement("div"), { className: "claim" }));
    this.status = lists.add(box, "p", { tabIndex: -1 });
    this.form = lists.add(box, "form");
    this.form.setAttribute("aria-label", `${texts.claim}: ${prize.name}`);
    this.blankNote = lists.add(this.form, "p", { className: "note", textContent: texts.claim_again, hidden: true });
    this.inputs = new Map(claim.fields.map((field) => [field, this.addField(field)]));
    this.alert = lists.add(this.form, "p", { id: `problem-${id}`, className: "problem" });
    this.alert.setAttribute("role", "alert");
    this.button = lists.add(this.form, "button", { type: "submit" });
    this.correct = lists.add(box, "button", { type: "button", textContent: texts.claim_correct });
    this.correct.onclick = (event) => event.detail < 2 && this.reopen(); // not the rest of a double click on "Send"
    this.form.oninput = () => (this.owed = false);
    this.form.onsubmit = (event) => {
      event.preventDefault();
      this.send();
    };
  }

  labelOf(field) {
    if (ClaimForm.FIELDS.has(field)) return this.texts[`field_${field}`];
    return field[0].toUpperCase() + field.slice(1).replaceAll("_", " ");
  }

  // It has no name or id, under which the browser would keep its own list of what was typed.
  addField(field) {
    const kind = ClaimForm.FIELDS.get(field) ?? { type: "text", autocomplete: "off" };
    const label = this.lists.add(this.form, "label", { textContent: this.labelOf(field) });
    const limits = { required: true, maxLength: ClaimForm.ANSWER_CHARS_MAX };
    return this.lists.add(label, kind.rows ? "textarea" : "input", { ...kind, ...limits, dir: "auto" });
  }

  statusInWords() {
    const { state, deadline, answered } = this.claim;
    if (state === "open") return deadline ? ["claim_by", deadline] : ["claim"];
    if (state === "answered") return ["claim_received", answered];
    return state === "fulfilled" ? ["claim_fulfilled"] : ["claim_missed", deadline];
  }

  show(claim = this.claim) {
    this.claim = claim;
    const { state, fields } = claim;
    const [name, time] = this.statusInWords();
    this.status.textContent = fillIn(this.texts[name], { time: time && when(time, { isEnd: state !== "answered" }) });
    this.box.dataset.state = state;
    this.form.hidden = !(state === "open" || (state === "answered" && this.correcting));
    this.correct.hidden = state !== "answered" || this.correcting || fields.length === 0;
    this.button.textContent = this.texts[this.sending ? "claim_sending" : fields.length ? "claim_send" : "claim"];
    this.button.setAttribute("aria-disabled", this.sending);
    if (this.alert.textContent !== (this.problem ?? "")) this.alert.textContent = this.problem ?? "";
  }

  focus() {
    this.status.scrollIntoView({ block: "start" });
    ([...this.inputs.values()][0] ?? this.button).focus();
  }

  reopen() {
    this.correcting = true;
    this.blankNote.hidden = [...this.inputs.values()].some((input) => input.value);
    this.show();
    this.focus();
  }

  async send() {
    if (this.sending) return;
    Object.assign(this, { sending: true, problem: null, owed: false });
    this.show();
    const answer = await this.post(Object.fromEntries([...this.inputs].map(([field, input]) => [field, input.value])));
    this.sending = false;
    this.markFaults(answer.body.faults ?? []);
    if (answer.status === 200) this.correcting = false;
    else this.problem ??= this.texts[answer.status === 401 ? "expired" : "claim_failed"];
    this.owed = answer.status === 401;
    this.show(answer.status === 200 ? answer.body : this.claim);
    if (answer.status === 200) this.status.focus();
  }

  markFaults(faults) {
    const wrong = [...this.inputs.keys()].filter((field) => faults.some((fault) => fault.field === `answers.${field}`));
    for (const [field, input] of this.inputs) {
      input.setAttribute("aria-invalid", wrong.includes(field));
      input.setAttribute("aria-describedby", wrong.includes(field) ? this.alert.id : "");
    }
    if (wrong.length === 0) return;
    this.problem = fillIn(this.texts.claim_check, { field: this.labelOf(wrong[0]) });
    this.inputs.get(wrong[0]).focus();
  }
}

// The player's prizes, with all that drawings and claims add to them.
class FullPrizeLists extends PrizeLists {
  constructor(setup, fetchQr) {
    super(setup, fetchQr);
    // A form outlives its row, which is made anew when the win's code changes.
    this.forms = new Map();
    byId("to-claim").onclick = () => this.waiting.focus();
  }

  // Sends the claims that were refused only for their token's age.
  sendOwed() {
    for (const form of this.forms.values()) if (form.owed) form.send();
  }

  ending(win) {
    return win.claim?.state === "lapsed" ? this.texts.claim_lapsed : super.ending(win);
  }

  hasForm({ claim, revoked }) {
    return claim && (!revoked || claim.state === "lapsed");
  }

  winRow(win) {
    const row = super.winRow(win);
    if (win.awaits_code && !win.revoked) this.add(row, "p", { className: "coming note", textContent: this.texts.code_coming });
    if (!this.hasForm(win)) return row;
    if (!this.forms.has(win.id)) this.forms.set(win.id, new ClaimForm(this, win, (answers) => postClaim(win.id, answers)));
    row.append(this.forms.get(win.id).box);
    return row;
  }

  showWins(wins) {
    if (wins.length === 0) this.forms.clear();
    super.showWins(wins);
    const claimed = wins.filter(this.hasForm);
    // A draw's answer has its claim without a state.
    for (const { id, claim } of claimed) this.forms.get(id).show({ state: "open", ...claim });
    this.waiting = claimed.map(({ id }) => this.forms.get(id)).find(({ claim }) => claim.state === "open");
    byId("to-claim").hidden = !this.waiting;
    byId("to-claim").textContent = this.waiting?.status.textContent ?? "";
  }
}

// What /me says of a win in a drawing, in the shape of a draw.
const asDraw = (win) => ({ ...win, prize: { id: win.prize, name: win.prize_name }, revoked: ["revoked", "lapsed"].includes(win.status) });

async function postClaim(win, answers) {
  const sent = token;
  if (!sent) {
    askAfresh();
    return { status: 401, body: {} };
  }
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify({ win, answers }) };
  const answer = await call(`${api}/claims`, request);
  if (answer.status === 401 && token && token !== sent) return postClaim(win, answers);
  if (answer.status === 401) refuseToken(answer);
  if (answer.status === 200) me.wins = me.wins.map((each) => (each.id === win ? { ...each, claim: answer.body } : each));
  // A read that is on its way knows nothing of this claim, and a refusal means that the win has moved on.
  if (answer.status === 200 || answer.status === 409) refresh({ viewKnown: true });
  show();
  return answer;
}
