// A campaign's drawings: what can be won in each, and how the player stands.
"use strict";

class Drawings {
  static SHOWN_AT_FIRST = 3;
  // With no instant prize there is no game, and a draw only enters its player.
  static ENTRY_TEXTS = { spin: "enter", spin_again: "enter_again", ready: "enter_ready", spinning: "entering" };

  // `known` gives the public view and the player's own, as they are now.
  constructor({ texts }, lists, known) {
    Object.assign(this, { texts, lists, known, showsAll: false });
    byId("all-drawings").onclick = () => {
      this.showsAll = true;
      this.show();
      byId("drawing-list").children[Drawings.SHOWN_AT_FIRST].focus();
    };
  }

  get all() {
    return this.known().campaign.drawings ?? [];
  }

  get onlyEnters() {
    return this.known().campaign.prizes.length === 0;
  }

  own({ id }) {
    const parts = this.known().me?.drawings ?? {};
    return Object.hasOwn(parts, id) ? parts[id] : { tickets: 0 };
  }

  givesTicket(drawing) {
    return drawing.ticket_rule === "per_draw" || this.own(drawing).tickets === 0;
  }

  get earnsTicket() {
    return this.all.some((drawing) => drawing.state === "open" && this.givesTicket(drawing));
  }

  openAt(time) {
    const instant = new Date(time);
    return this.all.filter(({ opens, closes }) => new Date(opens ?? 0) <= instant && instant < new Date(closes));
  }

  // Adds a new draw's tickets as the server does, which spares a read. Returns whether it gave any.
  count(draw) {
    const { me } = this.known();
    const giving = this.openAt(draw.at).filter((drawing) => this.givesTicket(drawing));
    if (me?.made < draw.n) {
      for (const drawing of giving) me.drawings[drawing.id] = { tickets: this.own(drawing).tickets + 1 };
    }
    return giving.length > 0;
  }

  textFor(name) {
    return (this.onlyEnters && Drawings.ENTRY_TEXTS[name]) || name;
  }

  // What a draw that won nothing is told, where there was nothing to win at once.
  entry(draw) {
    if (!this.onlyEnters || draw.prize) return null;
    return [this.openAt(draw.at).length ? "entered" : "entries_closed"];
  }

  // Why a draw would spend a chance on nothing, if it would.
  obstacle() {
    if (!this.onlyEnters) return null;
    if (this.all.some(({ state }) => state === "open")) return this.earnsTicket ? null : ["entered"];
    const next = this.inOrder().find(({ state }) => state === "not_started");
    return next ? ["entries_open", { time: when(next.opens) }] : ["entries_closed"];
  }

  get wins() {
    return this.known().me?.wins?.filter(({ drawing, revoked }) => drawing && !revoked) ?? [];
  }

  // What to say of a win that is about to lapse, if it is. One whose code was redeemed never lapses.
  missed(win) {
    return win?.claim?.state === "overdue" && win.state !== "redeemed" ? ["claim_missed", { time: when(win.claim.deadline, { isEnd: true }) }] : null;
  }

  // What matters more to this player than whether they can play now.
  news(canPlay) {
    const win = this.wins.find((each) => !this.missed(each) && !(canPlay && each.status === "fulfilled"));
    if (win) return ["won", { prize: win.prize.name }];
    if (canPlay) return null;
    if (this.wins.length) return this.missed(this.wins[0]);
    if (!this.onlyEnters) return null;
    const held = this.inOrder().map((drawing) => this.own(drawing)).find(({ tickets }) => tickets);
    return held ? [held.outcome ? `drawing_${held.outcome}` : "entered"] : null;
  }

  // When each drawing's next state is due.
  get moments() {
    const next = { not_started: "opens", open: "closes", closed: "round_due", sealed: "round_due" };
    return this.known().campaign.state === "closed" ? [] : this.all.map((drawing) => drawing[next[drawing.state]]);
  }

  get isBehind() {
    return this.moments.some((time) => Date.parse(time) <= serverNow());
  }

  // The open ones, then those that have closed, then those to come; in each group, the nearest in time first.
  inOrder() {
    const group = ({ state }) => ({ open: 0, not_started: 2 })[state] ?? 1;
    const time = (drawing) => new Date(drawing.closes) * (group(drawing) === 1 ? -1 : 1);
    return [...this.all].sort((one, other) => group(one) - group(other) || time(one) - time(other));
  }

  // Has the list built anew.
  forget() {
    this.drawn = null;
  }

  show() {
    const { campaign, me } = this.known();
    const { onlyEnters } = this;
    if (onlyEnters && !me?.wins?.length) byId("mine").hidden = true;
    byId("spin").hidden = onlyEnters && isOver() && byId("spin").getAttribute("aria-disabled") === "true";
    // Building the list anew would take the keyboard's focus out of it.
    const drawn = JSON.stringify([this.all, campaign.state, isOver(), campaign.ends, onlyEnters, me?.drawings, this.wins.map(this.missed), this.showsAll]);
    if (drawn === this.drawn) return;
    this.drawn = drawn;
    const ordered = this.inOrder();
    const shown = this.showsAll ? ordered : ordered.slice(0, Drawings.SHOWN_AT_FIRST);
    byId("drawings").hidden = ordered.length === 0;
    byId("all-drawings").hidden = shown.length === ordered.length;
    byId("drawing-list").replaceChildren(...shown.map((drawing) => this.card(drawing)));
    document.querySelector(".stage").hidden = byId("odds").parentNode.hidden = onlyEnters;
    byId("ticket").hidden = !onlyEnters;
    if (onlyEnters) byId("ticket").replaceChildren(this.lists.row(ordered[0].prizes[0], ""));
  }

  card(drawing) {
    const { lists, texts } = this;
    const card = Object.assign(document.createElement("article"), { tabIndex: -1 });
    lists.add(card, "h3", { dir: "auto", textContent: drawing.name });
    lists.add(card, "p", { className: "note", textContent: this.datesInWords(drawing).join("\n") });
    const { tickets, outcome } = this.own(drawing);
    if (this.known().me && (tickets || (drawing.state === "open" && !isOver()))) {
      const missed = this.missed(this.wins.find((win) => win.drawing === drawing.id));
      const own = lists.add(card, "p", { className: `own ${missed ? "" : (outcome ?? "")}` });
      if (outcome) lists.add(own, "strong", { textContent: missed ? fill(...missed) : texts[`drawing_${outcome}`] });
      lists.add(own, "span", { textContent: fillIn(texts.your_tickets, { count: tickets.toLocaleString(LOCALE) }) });
    }
    const amount = ({ count }) => (count === null ? texts.leftover : `× ${count.toLocaleString(LOCALE)}`);
    lists.add(card, "ol").append(...drawing.prizes.map((prize) => lists.row(prize, amount(prize))));
    return card;
  }

  datesInWords({ state, opens, closes, round_due, ticket_rule }) {
    const { texts } = this;
    const at = (name, time) => fillIn(texts[name], { time: when(time, { isEnd: name.endsWith("close") }) });
    if (state === "drawn") return [texts.drawn];
    if (this.known().campaign.state === "closed") return [texts.entries_closed]; // it had no entrants
    if (state === "closed" || state === "sealed") return [texts.entries_closed, at("draw_due", round_due)];
    // Past the campaign's end, a drawing takes only imported entries.
    if (isOver()) return [texts.online_closed, at("draw_due", round_due)];
    const { ends } = this.known().campaign;
    const close = ends && new Date(ends) < new Date(closes) ? at("online_close", ends) : at("entries_close", closes);
    const lines = [close, at("draw_due", round_due), texts[`ticket_${ticket_rule}`]];
    return state === "open" ? lines : [at("entries_open", opens), ...lines];
  }
}
