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

  // How narrow a word or a number may be drawn, rather than divided.
  static SQUEEZE_MIN = 0.75;
  // What each way of making do costs.
  static FLAWS = { squeezed: 1, divided: 4, shortened: 4 };

  constructor(font) {
    this.ruler = document.createElement("canvas").getContext("2d");
    this.ruler.font = `700 100px ${font}`;
  }

  // The text as words, each a list of pieces. A line may end after any word.
  // Chinese may break at any character, unless `starts` has the offsets at which its words begin.
  static words(text, starts) {
    const words = [];
    let last = " ";
    for (const { 0: piece, index } of text.matchAll(Typesetter.PIECE)) {
      const isHeld = /^[\s\p{Pe}、。，：；！？]/u.test(piece) || /\p{Ps}$/u.test(last);
      const isUnspaced = Typesetter.UNSPACED.test(last.at(-1) + piece[0]) && (starts?.includes(index) ?? true);
      if (!words.length || ((/[\s/-]$/.test(last) || isUnspaced) && !isHeld)) words.push([]);
      words.at(-1).push(piece);
      last = piece;
    }
    return words;
  }

  width(text, size) {
    return (this.ruler.measureText(text.trim()).width * size) / 100;
  }

  // Fills rows of these widths. `flaws` is 0 if it all fits as it is.
  fit(text, size, widths, starts) {
    const { FLAWS, SQUEEZE_MIN } = Typesetter;
    const fits = (pieces, row, squeeze = 1) => this.width(pieces.join(""), size) * squeeze <= widths[row];
    const words = Typesetter.words(text, starts);
    const [first] = words;
    const rows = [];
    let flaws = 0;
    let isEnd = false;
    while (words.length && rows.length < widths.length && !isEnd) {
      const at = rows.length;
      const row = [];
      while (words.length && fits([...row, ...words[0]], at)) row.push(...words.shift());
      if (!row.length && fits(words[0], at, SQUEEZE_MIN)) {
        flaws += FLAWS.squeezed;
        row.push(...words.shift());
      } else if (!row.length) {
        flaws += FLAWS.divided;
        while (fits([...row, words[0][0]], at, row.length ? 1 : SQUEEZE_MIN)) row.push(words[0].shift());
        // Only a first word goes on in the next row, as a script without spaces needs. A later one ends the text.
        isEnd = words[0] !== first;
      }
      if (!row.length) break;
      rows.push(row);
    }
    if (words.length) {
      flaws += FLAWS.shortened;
      const last = rows.pop() ?? [];
      while (last.length && !fits([...last, "…"], rows.length, 0.9)) last.pop();
      rows.push([last.join("").trimEnd(), "…"]);
    }
    return { lines: rows.map((row) => row.join("").trim()), flaws };
  }

  // The lines of `fit`, made as even as they can be, and broken between Chinese words if there is room for that.
  balance(text, size, widths) {
    let best = this.fit(text, size, widths);
    if (best.flaws || best.lines.length === 1) return best.lines;
    let starts = Intl.Segmenter && [...new Intl.Segmenter(LOCALE, { granularity: "word" }).segment(text)].map(({ index }) => index);
    const isAsGood = ({ flaws, lines }) => !flaws && lines.length <= best.lines.length;
    if (!isAsGood(this.fit(text, size, widths, starts))) starts = undefined;
    for (let share = 1; ; share -= 0.08) {
      const tighter = this.fit(text, size, widths.map((width) => width * share), starts);
      if (!isAsGood(tighter)) return best.lines;
      best = tighter;
    }
  }
}
