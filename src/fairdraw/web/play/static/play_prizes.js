// The player's wins, and the rows that every list of prizes is made of.
"use strict";

class PrizeLists {
  // `fetchQr` gives a code's image as SVG text, or null.
  constructor({ texts, pictures }, fetchQr) {
    Object.assign(this, { texts, pictures, fetchQr, rows: new Map() });
  }

  add(parent, tag, properties) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  row(prize, aside) {
    const row = document.createElement("li");
    const picture = Object.hasOwn(this.pictures, prize.id) ? this.pictures[prize.id] : "🎁";
    if (picture.startsWith("data:image/")) this.add(row, "img", { className: "picture", src: picture, alt: "" });
    else this.add(row, "span", { className: "picture", textContent: picture }).setAttribute("aria-hidden", true);
    this.add(row, "bdi", { className: "name", textContent: prize.name });
    this.add(row, "span", { className: "aside", textContent: aside });
    return row;
  }

  // Rows are kept, so that a refresh closes no QR code that a cashier is scanning.
  showWins(wins) {
    const names = wins.map((win) => JSON.stringify([win.id, win.code, win.proof, this.ending(win)]));
    document.getElementById("none-yet").hidden = wins.length > 0;
    if (names.join() !== [...this.rows.keys()].join()) {
      this.rows = new Map(names.map((name, at) => [name, this.rows.get(name) ?? this.winRow(wins[at])]));
      document.getElementById("wins").replaceChildren(...this.rows.values());
    }
    wins.forEach((win, at) => {
      const dates = this.rows.get(names[at]).querySelector(".dates");
      if (dates) dates.textContent = datesInWords(win, this.texts, !this.ending(win));
    });
  }

  // Has the rows built anew.
  forget() {
    this.rows.clear();
  }

  // Why a win is of no more use, if it is not.
  ending({ revoked, state }) {
    return revoked ? this.texts.revoked : this.texts[`code_${state}`];
  }

  winRow(win) {
    const { prize, code, pin, worth, at, revoked } = win;
    const day = clockOf(inZone(at, campaign.timezone)).toLocaleDateString(LOCALE, { month: "short", day: "numeric", timeZone: "UTC" });
    const ending = this.ending(win);
    const row = this.row(prize, ending ?? day);
    if (ending) row.className = revoked ? "revoked" : "over";
    if (win.proof) this.add(row, "a", { className: "proof", href: win.proof, target: "_blank", textContent: this.texts.check_result });
    if (!code || revoked) return row;
    this.addTerms(row, worth);
    const shown = this.add(row, "code");
    for (const part of groupsOf(code)) this.add(shown, "span", { textContent: part });
    if (!ending) {
      this.addCopy(row, shown, code, this.texts.copy);
      this.addQr(row, code);
    }
    if (pin) this.addPin(row, pin);
    return row;
  }

  addTerms(row, worth) {
    if (worth) {
      const [discount, ...conditions] = worthInWords(worth, this.texts);
      const line = this.add(row, "p", { className: "worth" });
      this.add(line, "strong", { textContent: discount });
      for (const condition of conditions) this.add(line, "span", { className: "note", textContent: condition });
    }
    this.add(row, "p", { className: "dates note" });
  }

  addPin(row, pin) {
    const line = this.add(row, "div", { className: "pin" });
    this.add(line, "span", { className: "note", textContent: this.texts.pin });
    const shown = this.add(line, "code", { textContent: pin });
    this.addCopy(line, shown, pin, this.texts.copy_pin);
  }

  addCopy(parent, shown, text, label) {
    const button = this.add(parent, "button", { type: "button", textContent: label });
    button.setAttribute("aria-live", "polite");
    button.onclick = async () => {
      try {
        await navigator.clipboard.writeText(text);
      } catch {
        // Plain HTTP and most frames have no clipboard API. At worst the text is left selected.
        getSelection().selectAllChildren(shown);
        if (!document.execCommand("copy")) return;
      }
      button.textContent = this.texts.copied;
      setTimeout(() => (button.textContent = label), 2000);
    };
  }

  addQr(row, code) {
    const button = this.add(row, "button", { type: "button", textContent: this.texts.qr });
    const image = this.add(row, "img", { className: "qr", alt: this.texts.qr, hidden: true });
    button.setAttribute("aria-expanded", false);
    button.onclick = async () => {
      if (!image.src) {
        const svg = await this.fetchQr(code);
        button.textContent = svg ? this.texts.qr : this.texts.retry;
        if (!svg) return;
        image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
      }
      image.hidden = !image.hidden;
      button.setAttribute("aria-expanded", !image.hidden);
    };
  }
}
