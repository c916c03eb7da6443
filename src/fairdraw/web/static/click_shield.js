// Covers the spot that was just clicked, so that a second click cannot reach what has come under the pointer.
"use strict";

{
  const SHIELD_MS = 1000;
  const TREMOR_PX = 3;
  const NAME = "fairdraw:click";

  // Returns the shield, which stays until `lower` takes it away.
  const raise = ({ x, y }) => {
    const shield = Object.assign(document.createElement("div"), { id: "click-shield" });
    Object.assign(shield.style, { left: `${x}px`, top: `${y}px` });
    shield.onmousedown = (event) => event.preventDefault(); // the focus stays where it is
    document.getElementById(shield.id)?.remove();
    return document.documentElement.appendChild(shield);
  };

  // In a list, the next row's button may have moved here, so the shield also waits for the pointer to move.
  const lower = (shield, { x, y, inList }) => {
    setTimeout(() => {
      if (!inList) return shield.remove();
      const hint = Object.assign(document.createElement("p"), { className: "notice warn", role: "status" });
      hint.textContent = "The list may have changed. Move the pointer to click again.";
      shield.onclick = () => shield.append(hint);
      const watch = new AbortController();
      const remove = () => {
        shield.remove();
        watch.abort();
      };
      const hasMoved = ({ clientX, clientY }) => Math.hypot(clientX - x, clientY - y) > TREMOR_PX;
      addEventListener("pointermove", (event) => hasMoved(event) && remove(), { signal: watch.signal });
      addEventListener("touchstart", remove, { signal: watch.signal });
    }, SHIELD_MS);
  };

  // Stores a click for the page that it leads to, and returns the one stored before.
  const handOver = (click) => {
    try {
      const earlier = JSON.parse(sessionStorage.getItem(NAME));
      sessionStorage.setItem(NAME, JSON.stringify(click));
      return earlier;
    } catch {
      return null;
    }
  };

  addEventListener("click", ({ target, detail, clientX, clientY }) => {
    const byKeyboard = detail === 0;
    if (byKeyboard || !target.closest("a, button, summary")) return handOver(null);
    const click = { x: clientX, y: clientY, inList: target.closest("tr button, fieldset button") !== null };
    handOver(click);
    lower(raise(click), click);
  }, { capture: true });

  const arrivedBy = handOver(null);
  if (arrivedBy) {
    const shield = raise(arrivedBy);
    addEventListener("DOMContentLoaded", () => lower(shield, arrivedBy));
  }
}
