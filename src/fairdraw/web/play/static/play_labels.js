// Fits a prize's name into the rows of a slice or a cell. SVG does not wrap text, and CSS would cut a number.
"use strict";

class Typesetter {
  // What is never divided: a number with its sign and unit, or one character with its marks.
  static PIECE = new RegExp(
    [
      /\p{Sc}?\p{Nd}+(?:[.,'’]\p{Nd}+|\s\p{Nd}{3}\b)*(?:\s?[%％\p{Sc}]|[kKM]\b|[百千万亿萬億]*\p{sc=Han}?)/u,
      /[零一二两三四五六七八九十百千万亿]+\p{sc=Han}?/u,
      /\p{RI}{2}|.(?:\p{M}|\p{EMod}|\u200d.)*/u,
    ].map((part) => part.source).join("|"),
    "gu",
  );
  static UNSPACED = /[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}、。，：；！？（）]/u;

  constructor(font) {
    this.font = font;
    this.ruler = document.createElement("canvas").getContext("2d");
  }

  // The text as words, each a list of pieces. A line may end after any word.
  static words(text) {
    const words = [];
    let last = " ";
    for (const piece of text.match(Typesetter.PIECE)) {
      const isHeld = /^[\s\p{Pe}、。，：；！？]/u.test(piece) || /\p{Ps}$/u.test(last);
      const mayBreak = /[\s/-]$/.test(last) || Typesetter.UNSPACED.test(last.at(-1) + piece[0]);
      if (!words.length || (mayBreak && !isHeld)) words.push([]);
      words.at(-1).push(piece);
      last = piece;
    }
    return words;
  }

  width(text, size) {
    this.ruler.font = `700 ${size}px ${this.font}`;
    return this.ruler.measureText(text.trim()).width;
  }

  // Fills rows of these widths. `flaws` is 0 if it all fits, 1 if a word was divided, and 3 if the end was left off.
  fit(text, size, widths) {
    const fits = (pieces, row) => this.width(pieces.join(""), size) <= widths[row];
    const words = Typesetter.words(text);
    const rows = [];
    let flaws = 0;
    while (words.length && rows.length < widths.length) {
      const at = rows.length;
      const row = [];
      while (words.length && fits([...row, ...words[0]], at)) row.push(...words.shift());
      if (!row.length) {
        flaws = 1;
        while (fits([...row, words[0][0]], at)) row.push(words[0].shift());
      }
      // A number that is a little too wide for any row is squeezed into this one.
      if (!row.length && this.width(words[0][0], size) * 0.7 <= widths[at]) row.push(words[0].shift());
      if (words[0]?.length === 0) words.shift();
      if (!row.length) break;
      rows.push(row);
    }
    if (words.length) {
      flaws = 3;
      const last = rows.pop() ?? [];
      while (last.length && !fits([...last, "…"], rows.length)) last.pop();
      rows.push([last.join("").trimEnd(), "…"]);
    }
    return { lines: rows.map((row) => row.join("").trim()), flaws };
  }

  // As `fit`, with lines as even as they can be, so that none holds a lone character.
  balance(text, size, widths) {
    let best = this.fit(text, size, widths);
    for (let share = 0.92; !best.flaws && best.lines.length > 1; share -= 0.08) {
      const tighter = this.fit(text, size, widths.map((width) => width * share));
      if (tighter.flaws || tighter.lines.length > best.lines.length) break;
      best = tighter;
    }
    return best;
  }
}
