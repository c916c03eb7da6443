// An open page follows an edit of its campaign. A reload would lose what was typed, and perhaps the token.
"use strict";

let followedVersion = 0;

async function followEdit() {
  if (campaign.version <= Math.max(followedVersion, setup.campaign.version)) return;
  followedVersion = campaign.version;
  const { status, body } = await send(location.pathname + location.search, { bearer: null, types: /html/ });
  // The page's policy would refuse other styles, even in a document that is never shown.
  const page = status === 200 && new DOMParser().parseFromString(body.replace(/<style>.*?<\/style>/s, ""), "text/html");
  const fresh = page && JSON.parse(page.getElementById("setup")?.textContent ?? null);
  followedVersion = fresh?.campaign?.version ?? 0;
  if (!fresh) return;
  for (const name of ["code_dates", "earns", "exchanges", "proof"]) setup[name] = fresh[name];
  if (page.documentElement.lang === document.documentElement.lang) takeTexts(page, fresh.texts);
  show();
}

function takeTexts(page, fresh) {
  if (Object.keys(fresh).some((name) => fresh[name] !== texts[name])) {
    Object.assign(texts, fresh);
    lists.forget();
    drawings?.forget();
  }
  document.title = page.title;
  for (const node of document.querySelectorAll("[data-text]")) {
    node.textContent = page.querySelector(`[data-text="${node.dataset.text}"]`)?.textContent ?? node.textContent;
  }
}

// The first drawing, claim or exchange takes the full script. The history entry notes the one try.
function reloadIfOutgrown() {
  const needsFull = campaign.drawings?.length || me?.wins?.some((win) => win.claim);
  const isOutgrown = (needsFull && !setup.full) || (setup.exchanges && !exchange);
  if (!isOutgrown || spinning || history.state?.outgrown) return;
  history.replaceState({ ...history.state, outgrown: true }, "");
  location.reload();
}
