// The player's visit: what is known of them, their draw, and what they are told.
"use strict";

const TRIES_MAX = 3;
const RETRY_WAIT_S_MAX = 5;
const PLAY_ON_CHECK_MS = 30000;
const REFUSAL_CHECK_MS = 3000;
const TAP_GAP_MS = 3000;
const PAGE_FRESH_MS = 10000;

const byId = (id) => document.getElementById(id);
const setup = JSON.parse(byId("setup").textContent);
const { texts } = setup;
let { campaign } = setup;
const api = `/v1/campaigns/${campaign.id}`;
// The page brings the public view with it, unless it came out of the browser's history.
const freshUntil = arrival === "back_forward" || document.wasDiscarded ? 0 : Date.now() + PAGE_FRESH_MS;
const game = setup.game === "grid" ? new Grid(setup) : new Wheel(setup); // the script holds only that one
// Only a campaign that has drawings, claims or exchanges gets the full script.
const lists = new (setup.full ? FullPrizeLists : PrizeLists)(setup, async (code) => {
  const request = { method: "POST", bearer: token ?? refusedToken, body: JSON.stringify({ code }) };
  const answer = await call(`/play/${campaign.id}/qr`, request);
  if (answer.status === 401) refuseToken(answer);
  return answer.status === 200 ? answer.body : null;
});
const drawings = setup.full ? new Drawings(setup, lists, () => ({ campaign, me })) : null;
const exchange = setup.exchanges ? new ExchangeForm(takeGrant) : null;
const watch = new Watch((isOfWait) => {
  if (!isOfWait) spunLately = false;
  refresh({ viewKnown: isOfWait && watch.reason === "chances" });
});

let me = null; // chances and wins, once known
let result = null; // the latest draw, until the next spin
let trouble = null; // a text's name and its blanks
let spinning = false;
let spunLately = false; // a draw was made since the last timed check
let refreshOwed = false; // one was due during a spin
let readFailed = false; // the trouble came from a read, so trying again must spend no chance
let tappedAt = 0;
let epoch = 0; // rises whenever answers on their way become stale

const keyName = () => `fairdraw:draw:${campaign.id}:${player}`;
const pendingKey = () => token && recall("localStorage", keyName());

const fill = (name, blanks) => fillIn(texts[drawings?.textFor(name) ?? name], blanks);
const when = (time, options) => timeInWords(time, campaign.timezone, options);
const standing = () => new Standing(campaign, me, drawings?.earnsTicket);
const isOver = () => standing().isOver;

function obstacleNow() {
  const own = standing().obstacle;
  if (campaign.state !== "open" || me?.blocked) return own;
  if (!token && !["all_drawn", "prizes_gone"].includes(own?.[0])) return ["no_token"];
  return drawings?.obstacle() ?? own;
}

// The fragment reaches no server. It is the player's own record, which the proof page compares with the log.
function proofLink(draw) {
  const page = `/proof/${campaign.id}?lang=${document.documentElement.lang}`;
  if (!me?.alias) return page;
  const facts = { alias: me.alias, n: draw?.n, receipt: draw?.receipt, segment: draw?.segment, commitment: campaign.commitment };
  return `${page}#${new URLSearchParams(Object.entries(facts).filter(([, value]) => value))}`;
}

function show() {
  const obstacle = obstacleNow();
  const { prizes, warnings } = standing();
  const outcome = result && [!result.prize ? "lost" : result.consolation ? "consolation" : "won", { prize: result.prize?.name }];
  const news = result ? drawings?.entry(result) : trouble ? null : drawings?.news(!obstacle);
  const [kind, blanks] = spinning ? ["spinning"] : (news ?? outcome ?? trouble ?? obstacle ?? warnings[0] ?? ["ready"]);
  const warning = warnings.map((each) => fill(...each)).join(" ");
  const said = kind === warnings[0]?.[0] ? warning : fill(kind, blanks);
  const message = said + (result?.earned && !news ? `\n${texts.ticket_earned}` : "");
  if (byId("message").textContent !== message) byId("message").textContent = message;
  byId("message").dataset.kind = kind;
  // An unanswered draw can be asked for again even if it took the last chance.
  const retry = !spinning && (token ? pendingKey() || ["busy", "offline"].includes(trouble?.[0]) : renewing && canRenew());
  const refused = obstacle || trouble?.[0] === "blocked";
  byId("spin").textContent = fill(retry ? "retry" : result && !obstacle ? "spin_again" : "spin");
  byId("spin").setAttribute("aria-disabled", spinning || !(retry || !refused));
  const isDone = isOver() || ["all_drawn", "prizes_gone", "win_limit", "blocked"].includes(obstacle?.[0]);
  const left = me?.left == null || isDone ? "" : fill("chances", { count: me.left });
  const aside = (result || news) && (trouble ?? obstacle);
  if (aside) byId("chances").textContent = aside[0] === kind ? "" : fill(...aside);
  else byId("chances").textContent = [left, (result || news) && warning].filter(Boolean).join("\n");
  // A code is not spent on chances that are of no use.
  if (exchange) exchange.form.hidden = !(setup.exchanges && left);
  byId("mine").hidden = !me;
  byId("more").hidden = !me?.before;
  byId("proof").hidden = !setup.proof || spinning;
  byId("proof").textContent = texts[result && me?.alias ? "check_result" : "proof"];
  byId("proof").href = proofLink(result);
  lists.showWins((me?.wins ?? []).map((win) => ({ ...win, proof: me.alias && proofLink(win) })));
  showWonCode(lists, result?.prize && (me.wins.find(({ id }) => id === result.id) ?? result));
  showOdds(lists, prizes, me?.odds);
  drawings?.show();
  reloadIfOutgrown();
  planChecks(obstacle);
  if (!spinning) game.draw(prizes, me?.odds);
}

// What the page waits for that may come at any time, if anything. An unanswered draw waits for its player.
function waitsFor(obstacle) {
  if (pendingKey()) return null;
  if (readFailed && token) return "server";
  if (campaign.state === "paused") return "resumption";
  if (drawings?.isBehind) return `drawings ${campaign.drawings.map(({ state }) => state)}`;
  if (!obstacle || obstacle[0] === "no_token" || isOver()) return null;
  if (Date.parse(campaign.changes_at) <= serverNow()) return "moment";
  return token && me?.left === 0 ? "chances" : null;
}

// One who has just spent their last chance mostly leaves, so their page keeps quiet for longer.
function planChecks(obstacle) {
  const reason = waitsFor(obstacle);
  const quietS = reason !== "chances" || !result ? 0 : setup.earns ? 30 : 150;
  const ends = (me?.wins ?? []).flatMap(({ expires, claim }) => [expires, claim?.deadline]);
  watch.plan({ reason, quietS, moments: [campaign.changes_at, ...(drawings?.moments ?? []), ...ends] });
}

// For a sign that the player is back, or that the shop has news.
function catchUp() {
  watch.restart();
  if (!token) askAfresh();
  refresh();
}

// The public view may be a second behind a refusal, so it is read a little later.
function explain(answer) {
  const { status, body } = answer;
  if (status === 401 || body.reason === "forbidden") refuseToken(answer);
  else if (body.reason === "blocked") trouble = ["blocked"];
  else if (body.reason === "not_open") {
    const { state, hours = campaign.hours, starts = campaign.next_opening } = body;
    campaign = { ...campaign, state, hours, next_opening: starts };
    watch.checkIn(REFUSAL_CHECK_MS);
  } else if (body.reason === "limit_reached") {
    if (body.limit.includes("user")) me &&= { ...me, left: 0, made: NaN };
    else campaign = { ...campaign, out_of_draws: body.resets_at ? "today" : "for_good" };
    watch.checkIn(REFUSAL_CHECK_MS);
  } else trouble = [status ? "busy" : "offline"];
}

// During an upgrade, an older server may answer without `codes`.
function winsIn({ draws, revoked, codes, claims, drawing_wins = [] }) {
  const wins = [...(setup.full ? drawing_wins.map(asDraw) : []), ...draws];
  return wins.map((win) => ({ revoked: revoked.includes(win.id), ...win, ...codes?.[win.id], claim: claims?.[win.id] }));
}

// Reads the public view and the player's own, except what the caller says is known.
async function refresh({ viewKnown = false, ownKnown = false } = {}) {
  refreshOwed = spinning;
  if (spinning) return;
  if (pendingKey()) return spin();
  const mine = ++epoch;
  const [view, own] = await Promise.all([
    !viewKnown && call(`${api}/public`),
    !ownKnown && token && call(`${api}/me?only_wins=true`),
  ]);
  if (mine !== epoch) return;
  if (view.status === 200) campaign = view.body;
  if (own?.status === 200) {
    me = ownView(own.body);
    trouble = null;
    readFailed = false;
    noteGoodToken();
  } else if (own && (!me || own.status === 401)) {
    readFailed = true;
    explain(own);
  }
  show();
  followEdit();
}

function ownView(body) {
  const { alias, odds, blocked, drawings = {} } = body;
  const chances = { made: body.draws_made, earned: body.draws_earned, left: body.draws_left };
  const counts = { winCount: body.wins, won: new Map(Object.entries(body.prizes_won)) };
  return { ...chances, ...counts, alias, odds, blocked, drawings, wins: winsIn(body), before: body.next_before };
}

function takeGrant({ draws_left }) {
  me = { ...me, left: draws_left };
  show();
  refresh({ viewKnown: true });
}

async function showMore() {
  const known = me, { before } = me;
  const answer = await call(`${api}/me?only_wins=true&before=${before}`);
  if (known !== me || before !== me.before) return;
  readFailed = answer.status !== 200;
  if (readFailed) explain(answer);
  else Object.assign(me, { wins: [...me.wins, ...winsIn({ ...answer.body, drawing_wins: [] })], before: answer.body.next_before });
  show();
}

const isDrawn = ({ status, body }) => status === 200 && body.outcome !== "not_drawn";
// The server answers a stored key before it refuses, so these prove that the key drew nothing.
const isRefused = ({ body }) => ["not_open", "limit_reached", "blocked"].includes(body.reason);

// `mayHaveDrawn` is whether some try had an outcome that is not known.
async function askForDraw(key) {
  let mayHaveDrawn = false;
  for (let tries = 1; ; tries++) {
    const answer = await callWithRenewal(`${api}/draws`, { method: "POST", headers: { "idempotency-key": key } });
    const { status, waitS = 1 } = answer;
    const isUnknown = status === 0 || status >= 500 || answer.body.outcome === "not_drawn";
    mayHaveDrawn ||= isUnknown;
    const isWorthRetrying = status ? isUnknown || status === 429 : navigator.onLine;
    if (!isWorthRetrying || tries === TRIES_MAX || waitS > RETRY_WAIT_S_MAX) return { ...answer, mayHaveDrawn };
    await sleep(waitS * 1000 * (1 + Math.random() / 2));
  }
}

// Whether the page lists this prize as it was won, and as one that can be won.
const isListed = (won) => campaign.prizes.some(({ id, name, sold_out }) => id === won.id && name === won.name && !sold_out);

// Adds a draw to what is known of its player. If it was not `expected`, their counts are unknown until read again.
function takeDraw(draw, expected) {
  result = { ...draw, earned: drawings?.count(draw) };
  const earlier = (me?.wins ?? []).filter((win) => win.id !== draw.id);
  const wins = draw.prize ? [{ ...draw, ...datesOfCode(draw, setup.code_dates) }, ...earlier] : earlier;
  me = { ...me, left: draw.draws_left, made: expected ? draw.n : NaN, wins };
  if (!expected || !draw.prize) return;
  me.won.set(draw.prize.id, (me.won.get(draw.prize.id) ?? 0) + 1);
  if (!draw.consolation) me.winCount++;
}

// A draw's answer says all that it changed for its player, so they are read again only if it holds a surprise.
// It leaves out its code's own dates, which may change while the answer must not, and whether it spent a grant,
// which decides whether free chances come tomorrow. Prizes may have run out meanwhile, which matters to one who plays on.
function followUp(draw, expected) {
  const areDatesKnown = !draw.code || Object.hasOwn(setup.code_dates, draw.prize.id);
  const hasBothLimits = campaign.draws_per_user && campaign.draws_per_user_per_day;
  const ownKnown = expected && areDatesKnown && !(me.left === 0 && setup.earns && hasBothLimits);
  const viewKnown = expected && !spunLately && (!draw.prize || isListed(draw.prize));
  spunLately = true;
  if (me.left === 0) watch.dropCheck();
  else watch.checkIn(PLAY_ON_CHECK_MS);
  if (!viewKnown || !ownKnown) refresh({ viewKnown, ownKnown });
}

async function spin() {
  const name = keyName();
  const unanswered = pendingKey();
  const key = unanswered || newKey();
  // Stored before it is sent, and kept until its result has been shown.
  remember("localStorage", name, key);
  spinning = true;
  result = trouble = null;
  readFailed = false;
  epoch++;
  show();
  game.start();
  const answer = await askForDraw(key);
  const draw = isDrawn(answer) && answer.body;
  if (draw) await inThisVisit(game.stopOn(draw.prize ?? null));
  spinning = false;
  // A key that is kept is sent again with no new tap, so it stays only if it may have drawn.
  if (draw || isRefused(answer) || !(unanswered || answer.mayHaveDrawn)) remember("localStorage", name, null);
  if (draw) {
    const expected = !refreshOwed && !unanswered && me?.made === draw.n - 1;
    takeDraw(draw, expected);
    followUp(draw, expected);
  } else {
    game.rest();
    explain(answer);
    if (isRefused(answer) && !(me?.made >= 0)) readAfterRefusal();
  }
  show();
}

// A read does not know of every block, so it leaves the refusal's message standing.
async function readAfterRefusal() {
  const said = trouble;
  await refresh({ viewKnown: true });
  if (!spinning && !result) trouble ??= said;
  show();
}

// An unanswered draw's key stays stored under its player's name, for when they return.
function forgetPlayer() {
  me = result = trouble = null;
  spinning = spunLately = readFailed = false;
  exchange?.clear();
  game.rest();
  show();
}

function welcomePlayer() {
  trouble = null;
  watch.restart();
  show();
  refresh({ viewKnown: Date.now() < freshUntil });
  lists.sendOwed?.();
}

// A tap on a button that is off asks whether it should still be.
byId("spin").onclick = (event) => {
  if (spinning || event.detail > 1) return; // not the rest of a double tap, on this or on what lay here before
  const isOff = byId("spin").getAttribute("aria-disabled") === "true";
  if (isOff && (result || Date.now() - tappedAt < TAP_GAP_MS)) return;
  tappedAt = Date.now();
  if (isOff || !token || (readFailed && trouble && !pendingKey())) catchUp();
  else spin();
};
byId("more").onclick = showMore;
addEventListener("online", catchUp);
document.addEventListener("visibilitychange", () => document.hidden || catchUp());

document.querySelector("main").hidden = false;
begin(tokenOnLoad());
