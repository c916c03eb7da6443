// The player's visit: their token, their draw, and what they are told.
"use strict";

const TRIES_MAX = 3;
const RETRY_WAIT_S_MAX = 5;
const ANSWER_WAIT_MS = 15000;
const REOPEN_CHECK_MS = 30000;
const RENEWAL_GAP_MS = 10000;
const PAGE_FRESH_MS = 10000;

const byId = (id) => document.getElementById(id);
const setup = JSON.parse(byId("setup").textContent);
const { texts } = setup;
let { campaign } = setup;
const api = `/v1/campaigns/${campaign.id}`;
const framed = parent !== window;
const arrival = performance.getEntriesByType("navigation")[0]?.type;
// The page brings the public view with it, unless it came out of the browser's history.
const freshUntil = arrival === "back_forward" || document.wasDiscarded ? 0 : Date.now() + PAGE_FRESH_MS;
const wheel = setup.game === "grid" ? new Grid(setup) : new Wheel(setup); // the script holds only that one
// Only a campaign that has drawings or claims gets the full script.
const lists = new (setup.full ? FullPrizeLists : PrizeLists)(setup, async (code) => {
  const answer = await call(`/play/${campaign.id}/qr`, { method: "POST", body: JSON.stringify({ code }) });
  if (answer.status === 401) refuseToken(answer);
  return answer.status === 200 ? answer.body : null;
});
const drawings = setup.full ? new Drawings(setup, lists, () => ({ campaign, me })) : null;

let token = null;
let player = null;
let me = null; // chances and wins, once known
let result = null; // the latest draw, until the next spin
let trouble = null; // a text's name and its blanks
let spinning = false;
let spunLately = false; // a draw was made since the last periodic check
let refreshOwed = false; // one was due while the wheel spun
let renewedAt = 0;
let epoch = 0; // rises whenever answers on their way become stale
let visit = 0; // rises whenever the player changes or leaves

// A frame may be denied storage. The history entry also outlives a reload.
function remember(storage, name, value) {
  try {
    if (value) window[storage].setItem(name, value);
    else window[storage].removeItem(name);
  } catch {
    history.replaceState({ ...history.state, [name]: value }, "");
  }
}

function recall(storage, name) {
  try {
    return window[storage].getItem(name) ?? history.state?.[name];
  } catch {
    return history.state?.[name];
  }
}

const tokenName = `fairdraw:token:${campaign.id}`;
const keyName = () => `fairdraw:draw:${campaign.id}:${player}`;
const pendingKey = () => token && recall("localStorage", keyName());

// Settles only if the visit is still on, so that nothing begun for one player goes on for the next.
function inThisVisit(promise) {
  const mine = visit;
  return new Promise((resolve) => promise.then((value) => mine === visit && resolve(value)));
}

const call = (path, options) => inThisVisit(send(path, options));
const sleep = (ms) => inThisVisit(new Promise((resolve) => setTimeout(resolve, ms)));

// Status 0 means that no answer came.
async function send(path, { headers, ...options } = {}) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), ANSWER_WAIT_MS);
  try {
    const response = await fetch(path, {
      ...options,
      headers: { accept: "application/json", ...(token && { authorization: `Bearer ${token}` }), ...headers },
      credentials: "omit",
      cache: "no-store",
      signal: abort.signal,
    });
    const type = response.headers.get("content-type") ?? "";
    // A Wi-Fi login page, in place of the answer.
    if (response.ok && !/json|svg/.test(type)) return { status: 0, body: {} };
    const body = await (type.includes("json") ? response.json() : response.text());
    return { status: response.status, body, waitS: Number(response.headers.get("retry-after")) || 1 };
  } catch {
    return { status: 0, body: {} };
  } finally {
    clearTimeout(timer);
  }
}

const fill = (name, blanks) => fillIn(texts[drawings?.textFor(name) ?? name], blanks);
const when = (time) => new Date(time).toLocaleString(LOCALE, { dateStyle: "medium", timeStyle: "short" });

const isOver = () => ["ended", "closed"].includes(campaign.state);

function whyClosed() {
  const { state, starts, hours, timezone } = campaign;
  if (state === "open") return null;
  if (state === "not_started") return [state, { time: when(starts) }];
  return [state === "closed" ? "ended" : state, { hours: `${hours} (${timezone})` }];
}

// The fragment reaches no server. It is the player's own record, which the proof page compares with the log.
function proofLink(draw) {
  const page = `/proof/${campaign.id}?lang=${document.documentElement.lang}`;
  if (!me?.alias) return page;
  const facts = { alias: me.alias, n: draw?.n, receipt: draw?.receipt, segment: draw?.segment, commitment: campaign.commitment };
  return `${page}#${new URLSearchParams(Object.entries(facts).filter(([, value]) => value))}`;
}

function show() {
  const obstacle = whyClosed() ?? (!token ? ["no_token"] : (drawings?.obstacle() ?? (me?.left === 0 ? ["no_chances"] : null)));
  const outcome = result && [!result.prize ? "lost" : result.consolation ? "consolation" : "won", { prize: result.prize?.name }];
  const news = result ? drawings?.entry(result) : trouble ? null : drawings?.news(!obstacle);
  const [kind, blanks] = spinning ? ["spinning"] : (news ?? outcome ?? trouble ?? obstacle ?? ["ready"]);
  const message = fill(kind, blanks) + (result?.earned && !news ? `\n${texts.ticket_earned}` : "");
  if (byId("message").textContent !== message) byId("message").textContent = message;
  byId("message").dataset.kind = kind;
  // An unanswered draw can be asked for again even if it took the last chance.
  const retry = !spinning && (pendingKey() || kind === "busy" || kind === "offline");
  const refused = ["blocked", "come_back", "all_drawn", "no_chances"].includes(kind);
  byId("spin").textContent = fill(retry ? "retry" : result && !obstacle ? "spin_again" : "spin");
  byId("spin").setAttribute("aria-disabled", spinning || !(retry || !(obstacle || refused)));
  const left = me?.left == null || isOver() ? "" : fill("chances", { count: me.left });
  const aside = (result || news) && (trouble ?? obstacle);
  byId("chances").textContent = !aside ? left : aside[0] === kind ? "" : fill(...aside);
  byId("mine").hidden = !me;
  byId("more").hidden = !me?.before;
  byId("proof").hidden = !setup.proof || spinning;
  byId("proof").textContent = texts[result && me?.alias ? "check_result" : "proof"];
  byId("proof").href = proofLink(result);
  lists.showWins((me?.wins ?? []).map((win) => ({ ...win, proof: me.alias && proofLink(win) })));
  showWonCode(lists, result?.prize && (me.wins.find(({ id }) => id === result.id) ?? result));
  showOdds(lists, campaign.prizes, me?.odds);
  drawings?.show();
  if (!setup.full) reloadIfOutgrown();
  if (!spinning) wheel.draw(campaign.prizes, me?.odds);
}

// An edit may bring the first drawing or claim while the page is open. The history entry notes the one try.
function reloadIfOutgrown() {
  if (history.state?.outgrown || !(campaign.drawings?.length || me?.wins?.some((win) => win.claim))) return;
  history.replaceState({ ...history.state, outgrown: true }, "");
  location.reload();
}

function askParent() {
  if (framed) parent.postMessage({ type: "fairdraw:token-needed", campaign: campaign.id }, "*");
}

function refuseToken({ body }) {
  token = null;
  remember("sessionStorage", tokenName, null);
  trouble = [body.expired ? "expired" : "no_token"];
  // A parent that keeps sending an expired token must not be asked without end.
  if (body.expired && Date.now() - renewedAt > RENEWAL_GAP_MS) {
    renewedAt = Date.now();
    askParent();
  }
  show();
}

function explain(answer) {
  const { status, body } = answer;
  if (status === 401 || body.reason === "forbidden") refuseToken(answer);
  else if (body.reason === "blocked") trouble = ["blocked"];
  else if (body.reason === "not_open") {
    campaign = { ...campaign, state: body.state, starts: body.starts, hours: body.hours };
  } else if (body.reason === "limit_reached") {
    const spent = body.limit.includes("user") ? "no_chances" : "all_drawn";
    trouble = body.resets_at ? ["come_back", { time: when(body.resets_at) }] : [spent];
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
    const { draws_made, draws_left, alias, odds, next_before } = own.body;
    me = { made: draws_made, left: draws_left, alias, odds, drawings: own.body.drawings ?? {}, wins: winsIn(own.body), before: next_before };
    trouble = null;
  } else if (own && (!me || own.status === 401)) explain(own);
  show();
}

async function showMore() {
  const known = me, { before } = me;
  const answer = await call(`${api}/me?only_wins=true&before=${before}`);
  if (known !== me || before !== me.before) return;
  if (answer.status !== 200) explain(answer);
  else Object.assign(me, { wins: [...me.wins, ...winsIn({ ...answer.body, drawing_wins: [] })], before: answer.body.next_before });
  show();
}

const isDrawn = ({ status, body }) => status === 200 && body.outcome !== "not_drawn";
// The server answers a stored key before it refuses, so these prove that the key drew nothing.
const isRefused = ({ body }) => ["not_open", "limit_reached", "blocked"].includes(body.reason);

async function askForDraw(key) {
  for (let tries = 1; ; tries++) {
    const sent = token;
    const answer = await call(`${api}/draws`, { method: "POST", headers: { "idempotency-key": key } });
    const { status, waitS = 1 } = answer;
    const unknown = status ? status === 429 || status >= 500 || answer.body.outcome === "not_drawn" : navigator.onLine;
    const renewed = status === 401 && token !== sent;
    if (!(unknown || renewed) || tries === TRIES_MAX || waitS > RETRY_WAIT_S_MAX) return answer;
    await sleep(waitS * 1000 * (1 + Math.random() / 2));
  }
}

// Whether the page lists this prize as it was won, and as one that can be won.
const isListed = (won) => campaign.prizes.some(({ id, name, sold_out }) => id === won.id && name === won.name && !sold_out);

// A draw's answer says all that it changed for its player, so they are read again only if it holds a surprise.
// It leaves out its code's dates, which may change while the answer must not.
// Prizes may have run out meanwhile, which matters to one who plays on.
function followUp(draw, retried) {
  const expected = !refreshOwed && !retried && me.made === draw.n - 1;
  const ownKnown = expected && (!draw.code || setup.undated.includes(draw.prize.id));
  const viewKnown = expected && !spunLately && (!draw.prize || isListed(draw.prize));
  if (expected) me.made = draw.n;
  spunLately = true;
  if (!viewKnown || !ownKnown) refresh({ viewKnown, ownKnown });
}

async function spin() {
  const name = keyName();
  const unanswered = pendingKey();
  const key = unanswered || crypto.getRandomValues(new Uint32Array(4)).join("-");
  // Stored before it is sent, and kept until its result has been shown.
  remember("localStorage", name, key);
  spinning = true;
  result = trouble = null;
  epoch++;
  show();
  wheel.start();
  const answer = await askForDraw(key);
  const draw = isDrawn(answer) && answer.body;
  if (draw) await inThisVisit(wheel.stopOn(draw.prize ?? null));
  spinning = false;
  if (draw || isRefused(answer)) remember("localStorage", name, null);
  if (draw) {
    result = { ...draw, earned: drawings?.count(draw) };
    const earlier = (me?.wins ?? []).filter((win) => win.id !== draw.id);
    me = { ...me, left: draw.draws_left, wins: draw.prize ? [draw, ...earlier] : earlier };
  } else {
    wheel.rest();
    explain(answer);
  }
  show();
  if (draw) followUp(draw, !!unanswered);
  else if (!me && isRefused(answer)) refresh();
}

// The claims are read only to tell players apart; the server checks them.
function playerOf(fresh) {
  try {
    if (!/^[\w.-]+$/.test(fresh)) return null;
    return JSON.parse(atob(fresh.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"))).sub ?? null;
  } catch {
    return null;
  }
}

// An unanswered draw's key stays stored under its player's name, for when they return.
function signOut() {
  visit++;
  token = player = me = result = trouble = null;
  spinning = spunLately = false;
  renewedAt = 0;
  remember("sessionStorage", tokenName, null);
  wheel.rest();
  show();
}

// Anything that names nobody signs the player out, such as the error that a shop has in place of a token.
function useToken(fresh) {
  const owner = playerOf(fresh);
  if (owner === null) return signOut();
  if (owner !== player) signOut();
  [token, player, trouble] = [fresh, owner, null];
  // A frame keeps no token: only its parent knows who is signed in at the next load.
  if (!framed) remember("sessionStorage", tokenName, token);
  show();
  refresh({ viewKnown: Date.now() < freshUntil });
  lists.sendOwed?.();
}

function takeFragment() {
  const fresh = new URLSearchParams(location.hash.slice(1)).get("token");
  if (fresh !== null) history.replaceState(history.state, "", location.pathname + location.search);
  return fresh;
}

// Whoever presses Back, or follows a link with no token, may be the device's next user.
function tokenOnLoad() {
  const given = takeFragment();
  const reloaded = arrival === "reload" || document.wasDiscarded;
  if (arrival === "back_forward" && !reloaded) return null;
  if (given !== null) return given;
  return reloaded && !framed ? recall("sessionStorage", tokenName) : null;
}

// The demo keeps its made-up player for the tab. A restarted demo has a new secret, so the token is tried first.
async function demoToken() {
  const name = `fairdraw:guest:${campaign.id}`;
  const kept = recall("sessionStorage", name);
  const headers = { authorization: `Bearer ${kept}` };
  if (kept && (await call(`${api}/me`, { headers })).status !== 401) return kept;
  const made = (await call(`/play/${campaign.id}/demo-player`, { method: "POST" })).body.token;
  remember("sessionStorage", name, made);
  return made;
}

async function begin(fresh) {
  useToken(fresh);
  if (token) return;
  askParent();
  if (setup.demo) useToken(await demoToken());
}

byId("spin").onclick = () => {
  if (byId("spin").getAttribute("aria-disabled") === "true") return;
  if (trouble && !pendingKey()) refresh();
  else spin();
};
byId("more").onclick = showMore;
addEventListener("hashchange", () => {
  const given = takeFragment();
  if (given !== null) begin(given);
});
// A page in the back-forward cache is shown before its scripts run again, so it goes in empty.
addEventListener("pagehide", ({ persisted }) => persisted && signOut());
addEventListener("pageshow", ({ persisted }) => persisted && begin(null));
addEventListener("online", () => refresh());
addEventListener("message", ({ source, origin, data }) => {
  const trusted = [location.origin, ...setup.origins].some((each) => each === origin || each === "*");
  if (source !== parent || !trusted) return;
  if (data?.type === "fairdraw:token") useToken(data.token);
  if (data?.type === "fairdraw:sign-out") signOut();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setInterval(() => {
  if (document.hidden || spinning) return;
  const mayPlayOn = spunLately && me?.left !== 0;
  spunLately = false;
  if (mayPlayOn || drawings?.isBehind || ["not_started", "outside_hours", "paused"].includes(campaign.state)) refresh();
}, REOPEN_CHECK_MS);

document.querySelector("main").hidden = false;
begin(tokenOnLoad());
