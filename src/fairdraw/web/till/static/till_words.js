// The till's words for times, codes, money and refusals.
"use strict";

const REFUSALS = {
  already_redeemed: (it) => ["Already used", lines(usedWhen(it), it.reference && `Reference: ${it.reference}`)],
  expired: (it) => ["Expired", it.expires && `It ended ${until(it.expires)}`],
  not_yet_valid: (it) => ["Not valid yet", `It starts ${when(it.valid_from)}`],
  voided: () => ["Voided", "It was cancelled or replaced."],
  held: (it) => ["In use", `A checkout holds it until ${when(it.held_until)}`],
  wrong_set: () => ["Not for here", "It is redeemed somewhere else."],
  rehearsal_code: () => ["Test code", "It is from a rehearsal, and is worth nothing."],
  unknown_code: () => ["Unknown code", "Check it and try again."],
  limit_reached: () => ["Limit reached", "This customer has used it as often as one customer may."],
  wrong_owner: () => ["Not theirs", "It was issued to another customer, and only they may use it."],
  below_min_spend(it) {
    const { min_spend, currency } = it.worth ?? it;
    return ["Order too small", `It needs an order of ${min_spend} ${currency} or more.`];
  },
};
const SECONDS_IN = { day: 86400, hour: 3600, minute: 60, second: 1 };

function lines(...parts) {
  return parts.filter(Boolean).join("\n");
}

// The API writes a time in its code set's zone, and that is kept, whatever this device's zone is.
function clockOf(text) {
  const [, day, time, offset] = text.match(/^(.{10})T(.{5}).*?(Z|[+-]\d\d:\d\d)$/);
  return { day, time, zone: offset === "Z" ? "UTC" : `UTC${offset}` };
}

function when(text) {
  const { day, time, zone } = clockOf(text);
  return `${day} ${time} ${zone}`;
}

// An end at midnight belongs to the day before, which is the one that was typed.
function until(text) {
  if (!/T00:00:00[Z+-]/.test(text)) return when(text);
  const { day, zone } = clockOf(text);
  const lastDay = new Date(Date.parse(day) - 1).toISOString().slice(0, 10);
  return `${lastDay} 24:00 ${zone}`;
}

// A code that was imported as used has no time.
function usedWhen({ redeemed_at, answeredAt }) {
  if (!redeemed_at) return "";
  const seconds = Math.max(1, (answeredAt - new Date(redeemed_at)) / 1000);
  const [unit, size] = Object.entries(SECONDS_IN).find(([, size]) => seconds >= size);
  const ago = new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / size), unit);
  return `Used ${ago}\n${when(redeemed_at)}`;
}

function grouped(code) {
  return /^\d+$/.test(code) ? code.replace(/(\d{4})(?=\d)/g, "$1 ") : code;
}

function worthInWords({ amount, percent, currency, max_discount, min_spend }) {
  const parts = [percent ? `${percent}% off` : `${amount} ${currency} off`];
  if (max_discount) parts.push(`up to ${max_discount} ${currency}`);
  if (min_spend) parts.push(`on orders from ${min_spend} ${currency}`);
  return parts.join(", ");
}

// A total without the sign or the code of its currency, as in "7,50 €". That of another stays, and is refused.
function bareTotal(typed, currency) {
  if (!currency) return typed;
  const format = new Intl.NumberFormat("en", { style: "currency", currency, currencyDisplay: "narrowSymbol" });
  const sign = format.formatToParts(0).find((part) => part.type === "currency").value;
  for (const mark of [currency, sign.toUpperCase()]) {
    if (typed.toUpperCase().startsWith(mark)) return typed.slice(mark.length).trim();
    if (typed.toUpperCase().endsWith(mark)) return typed.slice(0, -mark.length).trim();
  }
  return typed;
}

function howToTypeTotal(currency) {
  if (!currency) return "Type only the amount, such as 1250.00.";
  const { maximumFractionDigits } = new Intl.NumberFormat("en", { style: "currency", currency }).resolvedOptions();
  return `Type only the amount in ${currency}, such as ${(1250).toFixed(maximumFractionDigits)}.`;
}

// It is to be given only once the code is redeemed.
function discountInWords({ discount, worth, status }) {
  if (!discount) return "";
  const amount = worth.currency ? `${discount} ${worth.currency}` : discount;
  return status === "redeemed" ? `Give ${amount} off` : `Discount: ${amount}`;
}

// A code's metadata and the reference of its issue, as names with text.
function factsOf({ metadata, issue_reference }) {
  const facts = Object.entries(metadata ?? {});
  if (issue_reference) facts.push(["Issued for", issue_reference]);
  return facts.map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
}

// The look, verdict and detail for a request that did not succeed. `again` says how to repeat one that was lost.
function failure(answer, again) {
  if (answer.reason in REFUSALS) {
    const [verdict, detail] = REFUSALS[answer.reason](answer);
    return { look: "refused", verdict, detail };
  }
  if (answer.isLost) return { look: "unsure", verdict: "No answer", detail: again };
  return { look: "unsure", verdict: answer.reason === "rate_limited" ? "Please wait" : "Not done", detail: answer.detail };
}
