// Draws the grid, a ring of cells around the button, and runs its light.
"use strict";

class Grid extends Game {
  static SIDE = 280;
  static GAP = 4;
  // Columns and rows, by the number of cells in the ring.
  static SHAPES = { 8: [3, 3], 10: [3, 4], 12: [4, 4], 14: [4, 5] };
  static STEP_MS = 75;
  static LAST_STEP_MS = 480;

  constructor(setup) {
    super(document.getElementById("grid"), setup);
  }

  slotCount(results) {
    return Object.keys(Grid.SHAPES).map(Number).find((count) => count >= results);
  }

  get shape() {
    const [columns, rows] = Grid.SHAPES[this.slots.length] ?? Grid.SHAPES[8];
    const side = (cells) => (Grid.SIDE - Grid.GAP) / cells - Grid.GAP;
    return { columns, rows, width: side(columns), height: side(rows) };
  }

  // The button lies over the middle, and takes its size from these.
  place(slots) {
    super.place(slots);
    const { columns, rows } = this.shape;
    const { style } = this.svg.closest(".game");
    style.setProperty("--columns", columns);
    style.setProperty("--rows", rows);
  }

  // The last resort is a small picture and narrow margins.
  layouts() {
    const { width, height } = this.shape;
    const layout = (size, pictureMin, margins) => {
      const rows = ({ picture }) => {
        const room = height - 5 - (picture ? pictureMin : 0);
        return Array(Math.max(1, Math.floor(room / (size * Game.LEADING)))).fill(width - margins);
      };
      return { size, rows };
    };
    return [...Game.TEXT_SIZES.map((size) => layout(size, height * 0.4, 10)), layout(12, 16, 4)];
  }

  // The column and row of a cell. They go clockwise from the top left.
  cellAt(at) {
    const right = this.shape.columns - 1;
    const bottom = this.shape.rows - 1;
    if (at <= right) return [at, 0];
    if (at <= right + bottom) return [right, at - right];
    if (at <= 2 * right + bottom) return [2 * right + bottom - at, bottom];
    return [0, this.slots.length - at];
  }

  drawSlot(group, face, at) {
    const { width, height } = this.shape;
    const [column, row] = this.cellAt(at);
    const middle = (index, side) => Grid.GAP + index * (side + Grid.GAP) + side / 2;
    group.setAttribute("transform", `translate(${middle(column, width)} ${middle(row, height)})`);
    this.add(group, "rect", { x: -width / 2, y: -height / 2, width, height, rx: 9, fill: face.colours[0] });
    const lines = this.linesOf(face);
    const text = lines.length * this.layout.size * Game.LEADING;
    const picture = face.picture ? Math.min(height * 0.46, height - text - 6) : 0;
    if (face.picture) this.addPicture(group, face.picture, picture, -text / 2 - 1);
    this.write(group, lines, picture && picture / 2 + 1);
  }

  light(at) {
    this.lit = at;
    [...this.svg.children].forEach((group, each) => group.classList.toggle("lit", each === at));
  }

  advance() {
    this.light(((this.lit ?? -1) + 1) % this.slots.length);
  }

  run() {
    this.advance();
    this.timer = setTimeout(() => this.run(), Grid.STEP_MS);
  }

  // It slows down in the same way before every result, so that a loss never lingers on a prize.
  async slowDownTo(slot) {
    clearTimeout(this.timer);
    const count = this.slots.length;
    const steps = 2 * count + ((slot - (this.lit ?? -1) + count) % count);
    for (let left = steps - 1; left >= 0; left--) {
      const ms = Math.max(Grid.STEP_MS, Grid.LAST_STEP_MS * 0.78 ** left);
      await new Promise((resolve) => (this.timer = setTimeout(resolve, ms)));
      this.advance();
    }
  }

  // The result's cell is marked as `chosen`, so the running light goes out.
  standAt() {
    clearTimeout(this.timer);
    this.light(undefined);
  }
}
