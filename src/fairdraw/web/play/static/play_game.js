// What the wheel and the grid share: which slots there are, what each says, and which one is the result.
// A game decides nothing: it is told where to stop.
"use strict";

// A subclass draws and moves. It has `slotCount`, `layouts`, `drawSlot`, `run`, `slowDownTo` and `standAt`.
class Game {
  // The board is at least 300 pixels wide, and no more than 300 units, so no text is under 12 pixels.
  static TEXT_SIZES = [17, 15, 14, 13, 12];
  static LEADING = 1.15;
  // With more results than a game has room for, it shows this many slots.
  static SLOTS_OF_MANY = 12;
  static LOSS_COLOURS = ["#eeecf4", "#565165"];
  static OUT_COLOURS = ["#625e70", "#ffffff"];
  // No prize has these ids.
  static LOSS = "";
  static OTHERS = "+";

  constructor(svg, { segments, pictures, texts }) {
    Object.assign(this, { svg, pictures, texts, colours: segments, slots: [], prizes: [] });
    this.typesetter = new Typesetter(getComputedStyle(svg).fontFamily);
  }

  get still() {
    return !this.slots.length || matchMedia("(prefers-reduced-motion: reduce)").matches;
  }

  // The board does not change under a result. What is new shows from the next spin.
  draw(prizes, own) {
    this.prizes = offered(prizes, own);
    if (this.chosen === undefined) this.arrange();
    else this.paint();
  }

  start() {
    this.rest();
    if (!this.still) this.run();
  }

  rest() {
    this.chosen = this.won = undefined;
    this.standAt(undefined);
    this.arrange();
  }

  // `won` is a prize, or null for a loss. If the game is put to rest meanwhile, this never settles.
  async stopOn(won) {
    const id = won?.id ?? Game.LOSS;
    const holding = () => this.slots.flatMap((slot, at) => (slot.id === id || slot.holds?.includes(id) ? [at] : []));
    // The rules or the stock may have changed since the page learned them.
    this.won = won;
    if (!holding().length) this.arrange();
    const slots = holding();
    const slot = slots[Math.floor(Math.random() * slots.length)];
    this.paint();
    if (!this.still) await this.slowDownTo(slot);
    this.chosen = slot;
    this.standAt(slot);
    this.paint();
  }

  // Every result that can come up, and the one that did.
  results() {
    const { prizes, mayLose } = possibleResults(this.prizes);
    const { won } = this;
    if (won && !prizes.some(({ id }) => id === won.id)) prizes.push(won);
    if (mayLose || won === null) prizes.push({ id: Game.LOSS, name: this.texts.no_prize });
    return prizes;
  }

  arrange() {
    if (this.prizes.length === 0 && !this.won) return this.place([]); // it only has drawings
    let results = this.results();
    const count = this.slotCount(results.length) ?? Game.SLOTS_OF_MANY;
    // What a draw gives when it misses. Its slots are spread between the others.
    const filler = results.find(({ id }) => id === Game.LOSS) ?? results.find(({ consolation, out }) => consolation && !out);
    results = results.filter((result) => result !== filler);
    if (results.length === 0) return this.place(Array(count).fill(filler));
    const inStock = results.filter(({ out }) => !out);
    let fillers = 0;
    if (filler) fillers = Math.max(1, Math.min(count - results.length, inStock.length ? Math.floor(count / 2) : count));
    const room = count - fillers;
    const slots = results.length > room ? Game.shortened(results, room) : Game.repeated(results, room);
    for (let n = 1; n <= fillers; n++) slots.splice(Math.floor((n * count) / fillers) - 1, 0, filler);
    this.place(slots);
  }

  // The first prizes that are in stock, and one slot that stands for all the others.
  static shortened(prizes, room) {
    const sorted = [...prizes].sort((one, other) => !!one.out - !!other.out);
    const others = sorted.splice(room - 1);
    const out = others.every((prize) => prize.out) && others[0].out;
    return [...sorted, { id: Game.OTHERS, name: `+${others.length}`, holds: others.map(({ id }) => id), out }];
  }

  // Spare slots go to the likeliest prizes first, and a prize's copies lie far apart.
  static repeated(prizes, room) {
    const likeliest = prizes.filter(({ out }) => !out).sort((one, other) => other.chance - one.chance);
    const spare = Array.from({ length: room - prizes.length }, (_, n) => likeliest[n % likeliest.length]);
    const placed = prizes.flatMap((prize, at) => {
      const copies = [prize, ...spare.filter((each) => each === prize)];
      return copies.map((_, n) => ({ prize, turn: (n + (at + 0.5) / prizes.length) / copies.length }));
    });
    return placed.sort((one, other) => one.turn - other.turn).map(({ prize }) => prize);
  }

  place(slots) {
    this.slots = slots;
    this.paint();
  }

  // What each slot shows now. The prize that was won shows as it was won, even if it was the last.
  faces() {
    let coloured = 0;
    return this.slots.map((slot, at) => {
      const { won } = this;
      const isRevealed = won && at === this.chosen;
      const id = isRevealed ? won.id : slot.id;
      const prize = this.prizes.find((each) => each.id === id) ?? (isRevealed ? won : slot);
      const isWon = id === won?.id;
      const out = isWon || !prize.out ? null : this.texts[prize.out];
      let colours = id === Game.LOSS ? Game.LOSS_COLOURS : this.colours[coloured++ % this.colours.length];
      if (out) colours = Game.OUT_COLOURS;
      const picture = id === Game.OTHERS ? "🎁" : Object.hasOwn(this.pictures, id) && this.pictures[id];
      return { id, label: prize.label ?? (isWon ? won : prize).name, picture, out, colours };
    });
  }

  paint() {
    const faces = this.faces();
    const painted = JSON.stringify(faces);
    if (painted !== this.painted) {
      this.painted = painted;
      // The layout stays as it is when a prize is revealed.
      if (this.chosen === undefined) this.layout = this.bestLayout(faces);
      this.svg.replaceChildren();
      faces.forEach((face, at) => {
        const group = this.add(this.svg, "g", { "data-prize": face.id, class: face.out ? "out" : "", color: face.colours[1] });
        this.drawSlot(group, face, at);
      });
    }
    this.svg.classList.toggle("settled", this.chosen !== undefined);
    [...this.svg.children].forEach((group, at) => group.classList.toggle("chosen", at === this.chosen));
  }

  // One layout serves all slots: the first of those that spoil the fewest labels.
  // It has a text `size`, and `rows(face)`, which gives the width of each row.
  bestLayout(faces) {
    let best;
    for (const layout of this.layouts()) {
      const flaws = faces.reduce((sum, face) => sum + this.typesetter.fit(face.label, layout.size, layout.rows(face)).flaws, 0);
      if (!best || flaws < best.flaws) best = { ...layout, flaws };
      if (flaws === 0) break;
    }
    return best;
  }

  // A slot's lines of text. Why a prize is out comes first, if there is a row to spare and it fits there.
  linesOf(face) {
    const { size, rows } = this.layout;
    const widths = rows(face);
    const lines = [];
    if (face.out && widths.length > 1 && this.typesetter.width(face.out, 12) * 0.85 <= widths[0]) {
      lines.push({ text: face.out, size: 12, width: widths.shift(), kind: "stamp" });
    }
    const label = this.typesetter.balance(face.label, size, widths);
    return [...lines, ...label.map((text, row) => ({ text, size, width: widths[row], kind: "label" }))];
  }

  // Writes lines below one another, centred on `middle`.
  write(group, lines, middle, place = {}) {
    lines.forEach(({ text, size, width, kind }, row) => {
      const y = middle + (row - (lines.length - 1) / 2) * this.layout.size * Game.LEADING;
      const squeezed = this.typesetter.width(text, size) > width && { textLength: width, lengthAdjust: "spacingAndGlyphs" };
      this.add(group, "text", { class: kind, y, "font-size": size, ...squeezed, ...place }).textContent = text;
    });
  }

  addPicture(group, picture, size, y) {
    if (picture.startsWith("data:image/")) {
      this.add(group, "image", { class: "art", href: picture, x: -size / 2, y: y - size / 2, width: size, height: size });
    } else {
      const scale = Math.min(0.85, (1.1 * size) / this.typesetter.width(picture, size)); // it may be several emoji
      this.add(group, "text", { class: "art", y, "font-size": size * scale }).textContent = picture;
    }
  }

  add(parent, tag, attributes) {
    const node = parent.appendChild(document.createElementNS(this.svg.namespaceURI, tag));
    for (const name in attributes) node.setAttribute(name, attributes[name]);
    return node;
  }
}

// Shows a fresh win's code beside the message, since the list of prizes is below a phone's screen.
function showWonCode(lists, win) {
  const line = document.getElementById("won-code");
  const code = (win && !lists.ending(win) && win.code) || "";
  document.getElementById("outcome").classList.toggle("won", !!win);
  if (line.dataset.code === code) return;
  line.dataset.code = code;
  line.hidden = !code;
  line.replaceChildren();
  if (!code) return;
  const shown = lists.add(line, "samp", { id: "fresh-code", className: code.length > 20 ? "long" : "" });
  for (const part of groupsOf(code)) lists.add(shown, "span", { textContent: part });
  lists.addCopy(line, shown, code, "");
  line.lastChild.title = lists.texts.copy;
  line.lastChild.setAttribute("aria-labelledby", shown.id);
  if (win.pin) lists.add(line, "small", { textContent: `${lists.texts.pin} ${win.pin}` });
}
