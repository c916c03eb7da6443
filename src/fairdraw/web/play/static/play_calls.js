// The page's way to the server and to the browser's storage.
"use strict";

const ANSWER_WAIT_MS = 15000;
const CLOCK_SLACK_MS = 3000;

let visit = 0; // rises whenever the player changes or leaves
let clockBehindMs = 0; // this device's, by the server's

const serverNow = () => Date.now() + clockBehindMs;
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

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

// Settles only if the visit is still on, so that nothing begun for one player goes on for the next.
function inThisVisit(promise) {
  const mine = visit;
  return new Promise((resolve) => promise.then((value) => mine === visit && resolve(value)));
}

const call = (path, options) => inThisVisit(send(path, options));
const sleep = (ms) => inThisVisit(new Promise((resolve) => setTimeout(resolve, ms)));

// Status 0 means that no answer came.
async function send(path, { headers, bearer = token, types = /json|svg/, ...options } = {}) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), ANSWER_WAIT_MS);
  try {
    const response = await fetch(path, {
      ...options,
      headers: { accept: "application/json", ...(bearer && { authorization: `Bearer ${bearer}` }), ...headers },
      credentials: "omit",
      cache: "no-store",
      signal: abort.signal,
    });
    const type = response.headers.get("content-type") ?? "";
    // A Wi-Fi login page, in place of the answer.
    if (response.ok && !types.test(type)) return { status: 0, body: {} };
    const behindMs = Date.parse(response.headers.get("date")) - Date.now();
    clockBehindMs = Math.abs(behindMs) > CLOCK_SLACK_MS ? behindMs : 0;
    const body = await (type.includes("json") ? response.json() : response.text());
    return { status: response.status, body, waitS: Number(response.headers.get("retry-after")) || 1 };
  } catch {
    return { status: 0, body: {} };
  } finally {
    clearTimeout(timer);
  }
}
