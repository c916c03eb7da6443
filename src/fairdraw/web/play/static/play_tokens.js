// Who is playing: the token, where it comes from, and its renewal.
"use strict";

const ASK_WAITS_S = [0, 1.5, 3, 6, 12, 24, 48];
const RENEWAL_WAIT_MS = 5000;

const framed = parent !== window;
const arrival = performance.getEntriesByType("navigation")[0]?.type;

let token = null;
let player = null;
let refusedToken = null; // the player's last, which still gets a QR code
let renewing = false; // a token was refused, and no good one has come since
let asks = 0; // since a token last proved good, so that a parent who sends bad ones is not asked without end
let askTimer = null;
let onToken = null; // wakes the tap that waits for one

const tokenName = () => `fairdraw:token:${campaign.id}`;
const canRenew = () => framed || setup.demo;

// The demo's guest outlives the tab, and the secret of a restarted demo.
async function askDemo() {
  const name = `fairdraw:guest:${campaign.id}`;
  const query = new URLSearchParams({ guest: recall("localStorage", name) ?? "" });
  const { status, body } = await call(`/play/${campaign.id}/demo-player?${query}`, { method: "POST" });
  if (status !== 200) return;
  remember("localStorage", name, body.guest);
  useToken(body.token);
}

// The parent's listener may load late, and its own request may fail.
function keepAsking() {
  if (askTimer || !canRenew() || asks === ASK_WAITS_S.length) return;
  askTimer = setTimeout(() => {
    askTimer = null;
    asks++;
    if (framed) parent.postMessage({ type: "fairdraw:token-needed", campaign: campaign.id }, "*");
    if (setup.demo) askDemo();
    keepAsking();
  }, ASK_WAITS_S[asks] * 1000);
}

function stopAsking() {
  clearTimeout(askTimer);
  askTimer = null;
}

function askAfresh() {
  stopAsking();
  asks = 0;
  keepAsking();
}

function noteGoodToken() {
  renewing = false;
  asks = 0;
}

function refuseToken({ body }) {
  refusedToken = token ?? refusedToken;
  token = null;
  remember("sessionStorage", tokenName(), null);
  trouble = [body.expired ? "expired" : "no_token"];
  renewing = body.expired || setup.demo;
  if (renewing) keepAsking();
  show();
}

// For what a tap asks. It waits for a new token only while the player is still watching.
async function callWithRenewal(path, options) {
  const sent = token;
  const answer = await call(path, options);
  if (answer.status !== 401) return answer;
  if (sent && token === sent) refuseToken(answer);
  if (!token && renewing && canRenew()) {
    await inThisVisit(Promise.race([new Promise((resolve) => (onToken = resolve)), sleep(RENEWAL_WAIT_MS)]));
  }
  return token && token !== sent ? call(path, options) : answer;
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

function signOut() {
  visit++;
  token = player = refusedToken = null;
  renewing = false;
  stopAsking();
  remember("sessionStorage", tokenName(), null);
  forgetPlayer();
}

// Anything that names nobody signs the player out, such as the error that a shop has in place of a token.
function useToken(fresh) {
  const owner = playerOf(fresh);
  const wasRenewing = renewing;
  if (owner === null || owner !== player) signOut();
  if (owner === null) {
    renewing = wasRenewing;
    if (renewing) keepAsking(); // the shop may only have had a fault
    return;
  }
  stopAsking();
  token = fresh;
  player = owner;
  // A frame keeps no token: only its parent knows who is signed in at the next load.
  if (!framed) remember("sessionStorage", tokenName(), token);
  onToken?.();
  welcomePlayer();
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
  return reloaded && !framed ? recall("sessionStorage", tokenName()) : null;
}

function begin(fresh) {
  useToken(fresh);
  if (!token) askAfresh();
}

addEventListener("hashchange", () => {
  const given = takeFragment();
  if (given !== null) begin(given);
});
// A page in the back-forward cache is shown before its scripts run again, so it goes in empty.
addEventListener("pagehide", ({ persisted }) => persisted && signOut());
addEventListener("pageshow", ({ persisted }) => persisted && begin(null));
addEventListener("message", ({ source, origin, data }) => {
  const trusted = [location.origin, ...setup.origins].some((each) => each === origin || each === "*");
  if (source !== parent || !trusted) return;
  if (data?.type === "fairdraw:token") useToken(data.token);
  if (data?.type === "fairdraw:sign-out") signOut();
  if (data?.type === "fairdraw:refresh") catchUp();
});
