// A code's worth and dates, in the page's language.
"use strict";

// A campaign may name a language that the browser cannot format dates in.
const LOCALE = (() => {
  try {
    return Intl.getCanonicalLocales(document.documentElement.lang)[0];
  } catch {
    return undefined;
  }
})();

const fillIn = (text, blanks = {}) => text.replace(/\{(\w+)\}/g, (_, blank) => blanks[blank] ?? "");

// A code's digits in fours. They are set apart by margins, so that a selection holds no spaces.
const groupsOf = (code) => (/^\d+$/.test(code) ? code.match(/.{1,4}/g) : [code]);

// It stays text, which Intl formats exactly, and keeps its own places, which Intl's for a currency may not be.
function formatDecimal(decimal, style) {
  const places = decimal.split(".")[1]?.length ?? 0;
  const options = { ...style, minimumFractionDigits: places, maximumFractionDigits: places };
  return new Intl.NumberFormat(LOCALE, options).format(decimal);
}

// The discount, and then its conditions.
function worthInWords({ amount, percent, currency, max_discount, min_spend }, texts) {
  const money = (text, decimal) => fillIn(text, { amount: formatDecimal(decimal, { style: "currency", currency }) });
  const words = [];
  if (amount) words.push(money(texts.amount_off, amount));
  else words.push(fillIn(texts.percent_off, { percent: formatDecimal(percent, { style: "unit", unit: "percent" }) }));
  if (max_discount) words.push(money(texts.max_discount, max_discount));
  if (min_spend) words.push(money(texts.min_spend, min_spend));
  return words;
}

// A time comes with the offset of its set's zone, and is shown as a clock there reads.
function inItsZone(time, { isEnd }) {
  const clock = new Date(`${time.slice(0, 19)}Z`);
  const day = { dateStyle: "medium", timeZone: "UTC" };
  // What ends at midnight has the day before as its last.
  if (time.slice(11, 19) === "00:00:00") return new Date(clock - (isEnd ? 1 : 0)).toLocaleDateString(LOCALE, day);
  const shown = clock.toLocaleString(LOCALE, { ...day, timeStyle: "short" });
  const instant = new Date(time);
  if (Math.round((instant - clock) / 60000) === instant.getTimezoneOffset()) return shown;
  return `${shown} (UTC${time.match(/[+-][\d:]+$/)?.[0] ?? ""})`;
}

function datesInWords({ valid_from, expires }, texts) {
  const lines = [];
  if (valid_from && new Date(valid_from) > Date.now()) {
    lines.push(fillIn(texts.valid_from, { time: inItsZone(valid_from, { isEnd: false }) }));
  }
  if (expires) lines.push(fillIn(texts.valid_until, { time: inItsZone(expires, { isEnd: true }) }));
  return lines.join("\n");
}
