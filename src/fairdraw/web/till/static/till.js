// Redeeming has a key of its own, because a scanner ends every scan with Enter, and some send two.
const WAIT_MS = 12000;
const SCAN_GAP_MS = 120;
const [field, redeemButton, undoButton, nextButton] = ["code", "redeem", "undo", "next"].map(byId);
const REFUSALS = {
  already_redeemed: (it) => ["Already used", it.redeemed_at && `Used ${when(it.redeemed_at)}${it.reference ? `\nReference: ${it.reference}` : ""}`],
  expired: (it) => ["Expired", `It ended ${when(it.expires)}`],
  not_yet_valid: (it) => ["Not valid yet", `It starts ${when(it.valid_from)}`],
  voided: () => ["Voided", "It was cancelled or replaced."],
  held: (it) => ["In use", `A checkout holds it until ${when(it.held_until)}`],
  wrong_set: () => ["Not for this till", "It is redeemed somewhere else."],
  unknown_code: () => ["Unknown code", "Check the digits and try again."],
};
let current = null; // the code on show, with the idempotency key that redeems it once
let turn = 0; // an answer from an earlier turn is not shown
let changing = false;

function byId(id) {
  return document.getElementById(id);
}

function when(text) {
  return new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

function show(look, verdict, detail, action = null) {
  byId("answer").className = look;
  byId("verdict").textContent = verdict;
  byId("what").textContent = current?.what ?? "";
  byId("detail").textContent = [detail, current?.code.replace(/(\d{4})(?=\d)/g, "$1 ")].filter(Boolean).join("\n");
  for (const button of [redeemButton, undoButton]) button.hidden = button !== action;
  nextButton.hidden = !current;
  field.focus();
}

async function call(verb, body, key) {
  try {
    const answer = await fetch(`/redeem/${verb}`, {
      method: "POST",
      headers: { "X-CSRF-Token": document.querySelector("meta[name=csrf]").content, ...(key && { "Idempotency-Key": key }) },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(WAIT_MS),
    });
    if (answer.status === 401) location.reload();
    return await answer.json();
  } catch {
    return { reason: "busy" };
  }
}

function refuse(result, again, action) {
  if (result.reason in REFUSALS) {
    const [verdict, detail] = REFUSALS[result.reason](result);
    show("refused", `✕ ${verdict}`, detail);
  } else if (result.reason === "busy" || result.status >= 500) {
    show("unsure", "No answer", again, action);
  } else {
    show("unsure", result.reason === "rate_limited" ? "Please wait" : "Not done", result.detail, action);
  }
}

async function check(code) {
  const mine = ++turn;
  current = { code, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  show("idle", "Checking…");
  const result = await call("check", { code });
  if (mine !== turn) return;
  if (result.code) Object.assign(current, { code: result.code, what: result.prize?.name ?? result.code_set });
  if (!result.redeemable) return refuse(result, "Check the connection, then enter the code again.");
  const notes = [result.uses_left > 1 && `${result.uses_left} uses left`, result.expires && `Until ${when(result.expires)}`];
  show("valid", "✓ Valid", notes.filter(Boolean).join("\n"), redeemButton);
}

// Nothing else may start meanwhile: the cashier must see how a change ended.
async function change(label, request) {
  changing = true;
  show("idle", label);
  const result = await request;
  changing = false;
  return result;
}

redeemButton.onclick = async () => {
  const result = await change("Redeeming…", call("redeem", { code: current.code }, current.key));
  if (!result.id) return refuse(result, "Press Redeem again. It counts only once.", redeemButton);
  current.id = result.id;
  show("done", "Redeemed", result.uses_left ? `Uses left: ${result.uses_left}` : "Hand it over.", undoButton);
};

undoButton.onclick = async () => {
  const result = await change("Undoing…", call("undo", { id: current.id }));
  if (!result.id) return refuse(result, "Press Undo again.", undoButton);
  show("unsure", "Undone", "The use was given back.");
};

nextButton.onclick = () => {
  if (changing) return;
  turn++;
  current = null;
  field.value = "";
  show("idle", "Ready", "Enter the customer's code.");
};

byId("ask").onsubmit = (event) => {
  event.preventDefault();
  const code = field.value.trim();
  if (!code || changing) return field.select(); // so that the next scan replaces it
  field.value = "";
  check(code);
};

// A shortcut is a letter alone in the field. The pause tells it from a scanned label that starts with one.
field.oninput = () => {
  const letter = field.value;
  const button = letter.length === 1 && { r: redeemButton, u: undoButton }[letter.toLowerCase()];
  if (!button) return;
  const offered = !button.hidden;
  setTimeout(() => {
    if (field.value !== letter) return;
    field.value = "";
    if (offered && !button.hidden) button.click();
  }, SCAN_GAP_MS);
};

document.onkeydown = (event) => {
  if (event.key === "Escape") nextButton.onclick();
  else if (/^[\dru]$/i.test(event.key) && !event.ctrlKey && !event.metaKey) field.focus();
};
