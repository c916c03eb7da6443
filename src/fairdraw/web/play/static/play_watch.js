// When an open page looks for news by itself: at known moments, and a few times while it waits for something.
"use strict";

class Watch {
  static WAITS_S = [5, 10, 15, 30, 30, 60, 60, 120, 300, 300, 300, 600];
  static TIMER_MS_MAX = 3600000; // a longer one would overflow, or drift while the device sleeps

  // `check` is told whether it is one of the checks of a wait.
  constructor(check) {
    // The server's view may be a second old, and not all pages should ask at once.
    Object.assign(this, { check, lateMs: 1000 + Math.random() * 2000, reason: null, checkedMs: Date.now() });
    this.restart();
  }

  restart() {
    this.step = 0;
    this.sinceMs = Date.now();
    this.waitedMs = 0;
  }

  // One check, whatever else is planned.
  checkIn(ms) {
    this.onceMs = Math.min(this.onceMs ?? Infinity, Date.now() + ms);
  }

  dropCheck() {
    this.onceMs = null;
  }

  // `reason` names what the page waits for, if anything. No check of that wait comes in its first `quietS`.
  // `moments` are by the server's clock.
  plan({ reason, quietS, moments }) {
    if (reason !== this.reason) this.restart();
    this.reason = reason;
    const waits = Watch.WAITS_S;
    while (this.step < waits.length && this.waitedMs + waits[this.step] * 1000 < quietS * 1000) this.advance();
    const waitMs = reason && this.step < waits.length ? this.sinceMs + this.waitedMs + waits[this.step] * 1000 : Infinity;
    const ahead = moments.map((time) => Date.parse(time) - clockBehindMs + this.lateMs).filter((ms) => ms > this.checkedMs);
    const momentMs = Math.min(this.onceMs ?? Infinity, ...ahead);
    const dueMs = Math.min(waitMs, momentMs, Date.now() + Watch.TIMER_MS_MAX);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      if (dueMs === waitMs || dueMs === momentMs) this.fire(dueMs, dueMs !== momentMs);
      this.plan({ reason, quietS, moments });
    }, dueMs - Date.now());
  }

  advance() {
    this.waitedMs += Watch.WAITS_S[this.step++] * 1000;
  }

  fire(dueMs, isOfWait) {
    if (isOfWait) {
      this.advance();
      this.sinceMs = Date.now() - this.waitedMs; // after a sleep, the checks that were missed are not made up
    } else {
      this.checkedMs = Math.max(dueMs, Date.now());
      this.onceMs = null;
    }
    if (!document.hidden) this.check(isOfWait);
  }
}
