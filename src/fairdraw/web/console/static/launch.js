const EVERY_MS = 2000;
const WAIT_MS = 8000;
const live = document.getElementById("live");
const state = () => live.querySelector("[data-state]").dataset.state;
const shownState = state();

// The head stands still while it is selected, so that it can be copied.
function showLogHead() {
  const head = document.getElementById("log-head");
  const selection = getSelection();
  if (!selection.isCollapsed && selection.containsNode(head, true)) return;
  const { logHead, logLength } = live.querySelector("[data-log-head]").dataset;
  head.textContent = logHead;
  document.getElementById("log-length").textContent = logLength;
}

async function refresh() {
  const answer = await fetch(live.dataset.source, {
    headers: { Accept: "text/html, application/problem+json" },
    signal: AbortSignal.timeout(WAIT_MS),
  });
  if (answer.status === 401) return location.reload();
  if (!answer.ok) throw new Error(answer.statusText);
  const html = await answer.text();
  // Replacing the figures must not take the reader's place from them.
  const stops = () => [...live.querySelectorAll("a, [tabindex]")];
  const focus = stops().indexOf(document.activeElement);
  const tables = () => [...live.querySelectorAll(".scroll")];
  const scrolled = tables().map((table) => table.scrollLeft);
  live.innerHTML = html;
  tables().forEach((table, at) => (table.scrollLeft = scrolled[at] ?? 0));
  stops()[focus]?.focus({ preventScroll: true });
  showLogHead();
  if (state() !== shownState) location.reload();
}

async function follow() {
  if (!document.hidden) {
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(follow, EVERY_MS);
}
setTimeout(follow, EVERY_MS);
