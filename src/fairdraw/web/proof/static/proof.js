// The player's own part of the proof page, for the alias in the link's fragment.
"use strict";

const ANSWER_WAIT_MS = 15000;
const PLACES_MIN = 4;
const PLACES_MAX = 40;
const MARKS = { right: "✓", explained: "!", wrong: "✗" };

const byId = (id) => document.getElementById(id);
const setup = JSON.parse(byId("setup").textContent);
const { texts } = setup;
const fill = (name, blanks = {}) => texts[name].replace(/\{(\w+)\}/g, (_, blank) => blanks[blank]);
const count = (number) => number.toLocaleString("en");

let turn = 0; // rises whenever the link changes, which makes answers on their way stale

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const verdict = (kind, text) => element("p", `verdict ${kind}`, text);

function when(time) {
  const style = { dateStyle: "medium", timeStyle: "long", timeZone: setup.timezone };
  return new Date(time).toLocaleString(document.documentElement.lang, style);
}

async function lookUp(alias, before) {
  const query = new URLSearchParams({ alias, ...(before && { before }) });
  const options = { headers: { accept: "application/json" }, credentials: "omit" };
  const signal = AbortSignal.timeout?.(ANSWER_WAIT_MS);
  const response = await fetch(`/proof/${setup.campaign}/player?${query}`, { ...options, signal });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.json();
}

// The seed if rolls can be worked out from it, and what to tell the player.
async function checkSeed(seed) {
  if (!seed) return { note: element("p", "hint", texts.until_close) };
  if (!crypto.subtle) return { note: verdict("explained", texts.no_crypto) };
  if (!(await isSeedOf(setup.commitment, seed))) return { note: verdict("wrong", texts.seed_wrong) };
  return { seed, note: verdict("right", texts.seed_right) };
}

// Enough decimal places to tell the roll from every edge, and the edges from each other.
function placesFor(fractions) {
  const distinct = (places) => new Set(fractions.map((each) => outOfHundred(each, places))).size;
  let places = PLACES_MIN;
  while (distinct(places) < distinct(PLACES_MAX)) places++;
  return places;
}

function oddsTable(prizes, edges, lands, places) {
  const bounds = [[0n, 1n], ...edges, [1n, 1n]].map((edge) => outOfHundred(edge, places));
  const names = [...prizes.map((prize) => [element("bdi", "", prize.name), element("span", "hint", prize.odds)]), [texts.no_prize]];
  const rows = names.map((name, at) => {
    const [low, high] = bounds.slice(at);
    const range = element("td", "", low === high ? texts.no_range : fill("range", { low, high }));
    const isLanded = at === (lands ?? prizes.length);
    if (isLanded) range.append(element("strong", "you", texts.landed));
    return element("tr", isLanded ? "landed" : "", element("td", "", ...name), range);
  });
  if (bounds.at(-2) === "100") rows.pop();
  const heads = element("tr", "", element("th", "", texts.odds), element("th", "", texts.rolls));
  return element("table", "", element("thead", "", heads), element("tbody", "", ...rows));
}

function inWords({ reasons, needsFile }) {
  const sentences = reasons.map(({ text, prize }) => {
    const limits = prize?.limits.map((kind) => texts[`limit_${kind}`]);
    return fill(text, { prize: prize?.name, n: prize?.guaranteed_by, reasons: limits?.join(texts.or) });
  });
  return [...sentences, ...(needsFile ? [texts.needs_file] : [])].join(" ");
}

async function workOut(draw, alias, seed) {
  const rolled = draw.prizes.filter((prize) => prize.odds !== null);
  const edges = edgesOf(rolled.map((prize) => prize.odds));
  const { lands, roll } = await rollAmong(edges, (index) => blockOf(seed, alias, draw.n, index));
  const places = placesFor([[0n, 1n], ...edges, [1n, 1n], roll]);
  const judged = judge(draw, rolled[lands]);
  const parts = [element("p", "roll", fill("rolled", { roll: outOfHundred(roll, places) }))];
  parts.push(oddsTable(rolled, edges, lands, places), verdict(judged.kind, inWords(judged)));
  return { kind: judged.kind, parts };
}

async function drawRow(draw, link, seed) {
  const won = draw.prizes.find((prize) => prize.id === draw.prize);
  const result = draw.prize ? (won?.name ?? draw.prize) : texts.no_prize;
  // A draw that was only a ticket has no result, and no roll.
  const title = draw.prizes.length ? [`${fill("draw", draw)} · `, element("bdi", "", result)] : [fill("entry", draw)];
  const summary = element("summary", "", ...title, element("span", "hint", when(draw.at)));
  const row = element("details", "draw", summary);
  row.dataset.n = draw.n;
  row.open = draw.n === link.n;
  if (draw.segment) row.append(element("p", "", fill("segment", draw)));
  if (seed && draw.prizes.length) {
    const { kind, parts } = await workOut(draw, link.alias, seed);
    const mark = element("span", `mark ${kind}`, MARKS[kind]);
    mark.setAttribute("aria-hidden", true);
    summary.prepend(mark);
    row.append(...parts);
    row.open ||= kind === "wrong";
  }
  row.append(element("p", "hint", `${texts.receipt} `, element("code", "", draw.receipt)));
  return row;
}

// What the link says is the player's own record, which the log must agree with.
function linkNotes(link, draw) {
  const notes = [];
  if (link.commitment && link.commitment !== setup.commitment) notes.push(verdict("wrong", texts.other_commitment));
  if (link.n && !draw) notes.push(verdict("wrong", fill("link_missing", link)));
  if (draw && link.receipt) {
    const agrees = link.receipt === draw.receipt && (!link.segment || link.segment === draw.segment);
    notes.push(agrees ? verdict("right", texts.link_agrees) : verdict("wrong", texts.link_differs));
  }
  return notes;
}

function showEntries(alias, { tickets, places }) {
  const lines = places.map((place) => `${fill("place_in", place)} ${fill(place.standing, place)}`);
  for (const card of document.querySelectorAll(".drawing")) {
    const held = tickets[card.dataset.drawing];
    const own = card.querySelector(".own-tickets");
    own.hidden = typeof held !== "number";
    if (own.hidden) continue;
    own.textContent = fill(own.dataset.text, { count: count(held) });
    if (held) lines.push(fill("tickets_in", { drawing: card.querySelector("h2").textContent, count: count(held) }));
  }
  byId("entries").replaceChildren(...lines.map((line) => element("li", "", line)));
  for (const row of document.querySelectorAll(".places li")) {
    row.classList.toggle("own", row.dataset.alias === alias);
    row.querySelector(".you")?.remove();
    if (row.dataset.alias === alias) row.firstChild.after(element("strong", "you", texts.you));
  }
}

function readLink() {
  const { alias, n, receipt, segment, commitment } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { alias: alias?.trim().toLowerCase(), n: /^[1-9]\d{0,8}$/.test(n) ? Number(n) : null, receipt, segment, commitment };
}

function offerEarlier(link, seed, before) {
  const mine = turn;
  const button = byId("earlier");
  button.hidden = !before;
  button.textContent = texts.earlier;
  button.onclick = async () => {
    button.disabled = true;
    try {
      const view = await lookUp(link.alias, before);
      const rows = await Promise.all(view.draws.filter((draw) => draw.n !== link.n).map((draw) => drawRow(draw, link, seed)));
      if (mine !== turn) return;
      byId("draws").append(...rows);
      offerEarlier(link, seed, view.next_before);
    } catch {
      button.textContent = texts.retry;
    } finally {
      button.disabled = false;
    }
  };
}

async function showPlayer(link) {
  const mine = turn;
  const view = await lookUp(link.alias);
  const isLinked = (draw) => draw.n === link.n;
  let linked = view.draws.find(isLinked);
  if (link.n && link.n < view.next_before) linked = (await lookUp(link.alias, link.n + 1)).draws.find(isLinked);
  const draws = [...(linked ? [linked] : []), ...view.draws.filter((draw) => !isLinked(draw))];
  const { seed, note } = await checkSeed(view.seed);
  const rows = await Promise.all(draws.map((draw) => drawRow(draw, link, seed)));
  if (mine !== turn) return;
  const notes = linkNotes(link, linked);
  const isEntered = view.places.length > 0 || Object.values(view.tickets).some(Boolean);
  if (!draws.length) notes.push(element("p", "", isEntered ? texts.imported : texts.nothing));
  if (draws.some((draw) => draw.prizes.length)) notes.push(note);
  byId("notes").replaceChildren(...notes);
  byId("draws").replaceChildren(...rows);
  showEntries(link.alias, view);
  offerEarlier(link, seed, view.next_before);
}

async function followLink() {
  const mine = ++turn;
  const link = readLink();
  for (const each of document.querySelectorAll("[data-keeps-link]")) each.hash = location.hash;
  byId("alias").value = link.alias ?? "";
  byId("find-note").hidden = !!link.alias;
  byId("earlier").hidden = true;
  byId("draws").replaceChildren();
  showEntries(null, { tickets: {}, places: [] });
  if (!link.alias) return byId("notes").replaceChildren();
  if (!/^[0-9a-f]{32}$/.test(link.alias)) return byId("notes").replaceChildren(verdict("explained", texts.bad_alias));
  byId("notes").replaceChildren(element("p", "hint", texts.loading));
  try {
    await showPlayer(link);
  } catch {
    if (mine === turn) byId("notes").replaceChildren(verdict("explained", texts.busy));
  }
}

byId("find").onsubmit = (event) => {
  event.preventDefault();
  const alias = byId("alias").value.trim().toLowerCase();
  if (alias === readLink().alias) followLink();
  else location.hash = new URLSearchParams({ alias });
};
addEventListener("hashchange", followLink);
byId("yours").hidden = false;
followLink();
