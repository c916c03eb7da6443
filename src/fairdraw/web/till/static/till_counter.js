// The counter: a code is checked first, and redeemed by a second key, since a scanner ends every scan with Enter.
const counter = (() => {
  const fields = { order_total: byId("total"), user_id: byId("customer"), reference: byId("receipt") };
  const ASKS = { order_total: "Enter the order's total.", user_id: "Enter the customer's id." };
  // The code on show. It has `about` and `needs` from its check, `isOpen` while Redeem is on offer, `attempt`
  // while a redemption has no answer, and `redemption` while that can be undone.
  let sale = null;
  let turn = 0; // an answer from an earlier turn is not shown
  let isChanging = false;
  let waiting = null; // an entry that came during a change

  function order() {
    const filled = Object.entries(fields).filter(([, field]) => field.value.trim());
    const typed = Object.fromEntries(filled.map(([name, field]) => [name, field.value.trim()]));
    if (typed.order_total) typed.order_total = bareTotal(typed.order_total, sale.about.worth?.currency);
    return typed;
  }

  function missing() {
    return Object.keys(ASKS).find((name) => sale.needs.includes(name) && !order()[name]);
  }

  function clearOrder() {
    for (const field of Object.values(fields)) field.value = "";
  }

  function askForOrder() {
    const { worth } = sale.about;
    const { order_total: total, user_id: customer } = fields;
    total.required = sale.needs.includes("order_total");
    const notes = [worth?.currency, !total.required && "optional"].filter(Boolean).join(", ");
    byId("total-name").textContent = `Order total (${notes})`;
    total.parentElement.hidden = !worth;
    customer.parentElement.hidden = !sale.needs.includes("user_id");
    for (const field of Object.values(fields)) field.disabled = Boolean(sale.attempt); // a retry must be the same
  }

  // `discount` is the answer whose discount is to be given.
  function present({ look, verdict, detail, discount = {} }) {
    const { about } = sale;
    const isBusy = look === "idle";
    show({
      look,
      verdict: look === "refused" ? `✕ ${verdict}` : verdict,
      money: discountInWords(discount),
      what: about.prize?.name ?? about.code_set,
      facts: factsOf(about),
      detail: lines(detail, about.worth && worthInWords(about.worth), grouped(sale.code)),
    });
    offer({ redeem: sale.isOpen && !isBusy, undo: sale.redemption && !isBusy, next: true });
    askForOrder();
    byId("order").hidden = !sale.isOpen;
  }

  // The focus stays where someone is typing, or a scan would be split between two fields.
  function moveTo(field) {
    if (codeField.value || Object.values(fields).includes(document.activeElement)) return;
    field.focus();
    field.select();
    field.scrollIntoView({ block: "nearest" });
  }

  function refuse(answer, again) {
    const fault = answer.faults?.[0];
    const atFault = fault || answer.reason === "below_min_spend" ? fields.order_total : null;
    const isCustomers = ["wrong_owner", "limit_reached"].includes(answer.reason);
    if (answer.reason in REFUSALS) sale.isOpen = Boolean(atFault) || isCustomers;
    const detail = howToTypeTotal(sale.about.worth?.currency);
    present(fault ? { look: "unsure", verdict: "Check the total", detail } : failure(answer, again));
    if (atFault) moveTo(atFault);
    if (isCustomers) moveTo(fields.user_id);
  }

  function showStatus(status) {
    if (status.code) sale.about = status;
    if (!status.redeemable) return refuse(status, "Check the connection, then enter the code again.");
    sale.isOpen = true;
    if (missing()) return askForMissing();
    const uses = status.uses_left > 1 && `${status.uses_left} uses left`;
    const detail = lines(uses, status.expires && `Until ${until(status.expires)}`);
    present({ look: "valid", verdict: "✓ Valid", detail, discount: status });
  }

  function askForMissing() {
    present({ look: "unsure", verdict: "Valid so far", detail: ASKS[missing()] });
    moveTo(fields[missing()]);
  }

  function isOnShow(text) {
    return sale?.code === text || sale?.entered === text;
  }

  async function enter(readings) {
    if (isChanging) {
      waiting = readings;
      return;
    }
    const mine = ++turn;
    const pressed = shortcut(readings[0].shortcut);
    show({ look: "idle", verdict: "Checking…" });
    offer({ next: true });
    const [status, reading] = await firstKnown(readings, (code) => call("check", { code }));
    if (mine !== turn) return;
    const code = status.code ?? reading.text;
    if (status.code && reading.shortcut && pressed) return changeThenEnter(pressed.act, code);
    if (status.code && reading.mistaken?.reverse) return changeThenEnter(reading.mistaken.reverse, code);
    if (!isOnShow(code) && !isOnShow(reading.text)) {
      sale = { code, about: {}, needs: [] };
      clearOrder();
    }
    sale.entered = reading.text;
    if (sale.attempt) return redeemLost();
    if (status.code) sale.needs = status.needs;
    if (status.redeemable && Object.keys(order()).length) return recheck();
    showStatus(status);
    if (sale.redemption) hint("You have just redeemed this code. Undo still takes that back.");
    else if (status.redeemable && status.worth) moveTo(fields.order_total);
  }

  function changeThenEnter(act, text) {
    waiting = [{ text }];
    return act();
  }

  // Checks the code on show against what the cashier has entered of the order.
  async function recheck() {
    if (!sale?.isOpen || sale.attempt || isChanging) return;
    const mine = ++turn;
    const status = await call("check", { code: sale.code, ...order() });
    if (mine === turn) showStatus(status);
  }

  // Nothing else may start meanwhile: the cashier must see how a change ended.
  async function change(verdict, request) {
    turn++;
    isChanging = true;
    awaitCode();
    hint("");
    present({ look: "idle", verdict });
    const answer = await request;
    isChanging = false;
    return answer;
  }

  // Takes up a scan that came during a change. A failure stays on the screen instead.
  function goOn(outcome) {
    const readings = waiting;
    waiting = null;
    if (!readings) return;
    if (!outcome) return hint("Deal with this first, then scan the next code again.");
    hint(`${grouped(sale.code)} was ${outcome}`);
    enter(readings);
  }

  function redeemLost(answer = { isLost: true }) {
    refuse(answer, "Press Redeem again. It counts only once.");
  }

  async function redeem() {
    if (isChanging) return;
    if (!sale.attempt && missing()) {
      awaitCode();
      askForMissing();
      return goOn(null);
    }
    sale.attempt ??= newAttempt({ code: sale.code, ...order() });
    const { body, key } = sale.attempt;
    const answer = await change("Redeeming…", call("redeem", body, { key }));
    if (isSettled(answer)) sale.attempt = null;
    if (!answer.id) {
      redeemLost(answer);
      return goOn(null);
    }
    sale.redemption = { id: answer.id, order: body };
    sale.isOpen = false;
    clearOrder(); // the next to show a shared code is another customer
    const detail = answer.uses_left ? `Uses left: ${answer.uses_left}` : !answer.worth && "Hand it over.";
    present({ look: "done", verdict: "Redeemed", detail, discount: answer });
    goOn(`redeemed. ${discountInWords(answer)}`);
  }

  async function undo() {
    if (isChanging) return;
    const answer = await change("Undoing…", call("undo", { id: sale.redemption.id }));
    if (!answer.id) {
      present(failure(answer, "Press Undo again."));
      return goOn(null);
    }
    for (const [name, field] of Object.entries(fields)) field.value = sale.redemption.order[name] ?? "";
    sale.redemption = null;
    sale.isOpen = true;
    present({ look: "unsure", verdict: "Undone", detail: "The use was given back." });
    goOn("given its use back.");
  }

  // What this key would do now, to the code on show and no other.
  function shortcut(letter) {
    const shown = sale;
    const toShown = (act, isPossible) => () => (sale === shown && isPossible() ? act() : goOn(null));
    const redeemShown = toShown(redeem, () => sale.isOpen);
    const undoShown = toShown(undo, () => sale.redemption);
    if (letter === "r" && !byId("redeem").hidden) return { name: "Redeem", act: redeemShown, reverse: undoShown };
    if (letter === "u" && !byId("undo").hidden) return { name: "Undo", act: undoShown, reverse: redeemShown };
    return null;
  }

  function clear() {
    if (isChanging) return;
    turn++;
    sale = null;
    clearOrder();
    byId("order").hidden = true;
    show({ look: "idle", verdict: "Ready", detail: "Enter the customer's code." });
    offer({});
  }

  return {
    enter,
    recheck,
    redeem,
    undo,
    shortcut,
    clear,
    isOnShow,
    takesLoneKeys: () => sale !== null && !isTouch.matches,
    isBusy: () => isChanging,
  };
})();
