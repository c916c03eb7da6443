// Times, and a code's worth and dates, in the page's language.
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

const DAY_MS = 86400000;

// An instant as ISO 8601 text with a zone's offset. A browser that lacks the zone gives UTC.
function inZone(time, timeZone) {
  const instant = Math.floor(new Date(time) / 1000) * 1000;
  let clock = instant;
  try {
    const [month, day, year, ...rest] = new Date(instant).toLocaleString("en-US", { timeZone, hourCycle: "h23" }).match(/\d+/g);
    clock = Date.UTC(year, month - 1, day, ...rest);
  } catch {}
  const text = new Date(clock).toISOString().slice(0, 19);
  if (clock === instant) return `${text}Z`;
  return text + (clock > instant ? "+" : "-") + new Date(Math.abs(clock - instant)).toISOString().slice(11, 16);
}

const isMidnight = (zoned) => zoned.slice(11, 19) === "00:00:00";

// What a clock in its zone reads, as a time in UTC. What ends at midnight has the day before as its last.
const clockOf = (zoned, isEnd) => new Date(Date.parse(`${zoned.slice(0, 19)}Z`) - (isEnd && isMidnight(zoned) ? 1 : 0));

// The offset is named if the device's differs.
function clockInWords(zoned, isEnd) {
  const clock = clockOf(zoned, isEnd);
  const shown = clock.toLocaleString(LOCALE, { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" });
  const instant = new Date(zoned);
  if (Math.round((instant - clock) / 60000) === instant.getTimezoneOffset()) return shown;
  return `${shown} (UTC${zoned.match(/[+-][\d:]+$/)?.[0] ?? ""})`;
}

const timeInWords = (time, zone, { isEnd = false } = {}) => clockInWords(inZone(time, zone), isEnd);

// A code's dates come with the offset of its set's zone. Whole days need no time.
function dayInWords(zoned, isEnd) {
  if (!isMidnight(zoned)) return clockInWords(zoned, isEnd);
  return clockOf(zoned, isEnd).toLocaleDateString(LOCALE, { dateStyle: "medium", timeZone: "UTC" });
}

function datesInWords({ valid_from, expires }, texts, isLive) {
  const lines = [];
  if (isLive && valid_from && new Date(valid_from) > serverNow()) {
    lines.push(fillIn(texts.valid_from, { time: dayInWords(valid_from, false) }));
  }
  if (expires) lines.push(fillIn(isLive ? texts.valid_until : texts.last_day, { time: dayInWords(expires, true) }));
  return lines.join("\n");
}

// The dates of a code that was just won, worked out from its set's as the server does, which spares a read.
function datesOfCode({ prize, at }, byPrize) {
  if (!Object.hasOwn(byPrize, prize.id)) return {};
  const { valid_from, expires, valid_days, timezone } = byPrize[prize.id];
  const ownMs = valid_days ? Date.parse(at) + valid_days * DAY_MS : Infinity;
  const isOwnSooner = ownMs < (expires ? Date.parse(expires) : Infinity);
  return { valid_from, expires: isOwnSooner ? inZone(ownMs, timezone) : expires };
}
