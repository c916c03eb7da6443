// Draws the wheel and turns it.
"use strict";

class Wheel extends Game {
  static RADIUS = 140;
  static TEXT_RADIUS = 128; // clear of the pointer
  static HUB_RADIUS = 30;
  static SLICES_MAX = 16;
  static TURN_MS = 600;
  static SLOW_DOWN_MS = 3600;

  constructor(setup) {
    super(document.getElementById("wheel"), setup);
    document.getElementById("hub").onclick = () => document.getElementById("spin").click();
  }

  get step() {
    return 360 / this.slots.length;
  }

  // Few results are repeated, so that it looks like a wheel.
  slotCount(results) {
    if (results > Wheel.SLICES_MAX) return null;
    return { 1: 6, 2: 6, 3: 6, 4: 8, 5: 8, 7: 8 }[results] ?? results;
  }

  widthAt(radius) {
    return 2 * radius * Math.tan((this.step * Math.PI) / 360);
  }

  // Text runs across the slices, or along the radius if more fits that way.
  layouts() {
    return [...Game.TEXT_SIZES.map((size) => this.across(size)), ...Game.TEXT_SIZES.map((size) => this.along(size))];
  }

  across(size) {
    const rows = ({ picture }) => {
      const widths = [];
      const leading = size * Game.LEADING;
      for (let outer = Wheel.TEXT_RADIUS; outer - leading >= (picture ? 72 : 56); outer -= leading) {
        const chord = 2 * Math.sqrt(Wheel.RADIUS ** 2 - outer ** 2);
        widths.push(Math.min(chord, this.widthAt(outer - leading)) - 5);
      }
      return widths;
    };
    return { size, rows, isAlong: false };
  }

  // More lines must begin further from the hub, where the slice is wide enough for them.
  along(size) {
    const rows = ({ picture, label, out }) => {
      const outer = Wheel.TEXT_RADIUS - (picture ? 20 : 0);
      const choices = [1, 2, 3].map((lines) => {
        const inner = Math.max(Wheel.HUB_RADIUS + 2, (lines * size * Game.LEADING) / this.widthAt(1));
        return Array(lines).fill(outer - inner);
      });
      const roomy = choices.filter(([width], at) => at === 0 || width >= 3.5 * size).slice(0, out ? 2 : 3);
      const whole = !out && roomy.find((widths) => this.typesetter.fit(label, size, widths).flaws === 0);
      return whole || roomy[Math.min(1, roomy.length - 1)];
    };
    return { size, rows, isAlong: true };
  }

  drawSlot(group, face, at) {
    const radius = Wheel.RADIUS + 1;
    const half = (this.step * Math.PI) / 360;
    const x = radius * Math.sin(half);
    const y = -radius * Math.cos(half);
    group.setAttribute("transform", `rotate(${(at + 0.5) * this.step})`);
    this.add(group, "path", { d: `M0 0L${-x} ${y}A${radius} ${radius} 0 0 1 ${x} ${y}z`, fill: face.colours[0] });
    const lines = this.linesOf(face);
    if (this.layout.isAlong) {
      const outer = Wheel.TEXT_RADIUS - (face.picture ? 20 : 0);
      this.write(group, lines, 0, { transform: "rotate(-90)", x: outer, "text-anchor": "end" });
      if (face.picture) this.addPicture(group, face.picture, 21, -121);
      return;
    }
    const height = lines.length * this.layout.size * Game.LEADING;
    const inner = Wheel.TEXT_RADIUS - Math.max(height, 30);
    this.write(group, lines, -(Wheel.TEXT_RADIUS + inner) / 2);
    if (!face.picture) return;
    // The largest square that fits the slice below the text.
    const size = Math.min(36, this.widthAt(inner - 3) / (1 + this.widthAt(1)));
    this.addPicture(group, face.picture, size, -(inner - 3 - size / 2));
  }

  run() {
    const transform = ["rotate(0deg)", "rotate(360deg)"];
    this.motion = this.svg.animate({ transform }, { duration: Wheel.TURN_MS, iterations: Infinity });
  }

  // Always to the middle of a slice, so that a loss never looks like a near miss.
  slowDownTo(slot) {
    const from = (((this.motion?.currentTime ?? 0) / Wheel.TURN_MS) * 360) % 360;
    const transform = [`rotate(${from}deg)`, `rotate(${6 * 360 - (slot + 0.5) * this.step}deg)`];
    this.standAt(slot);
    this.motion = this.svg.animate({ transform }, { duration: Wheel.SLOW_DOWN_MS, easing: "cubic-bezier(.2,.45,.15,1)" });
    return new Promise((resolve) => (this.motion.onfinish = resolve));
  }

  // With no result, the pointer waits on a line between two slices.
  standAt(slot) {
    if (this.motion) this.motion.onfinish = null; // its event may be queued already
    this.motion?.cancel();
    this.motion = null;
    this.svg.style.transform = `rotate(${slot === undefined ? 0 : -(slot + 0.5) * this.step}deg)`;
  }
}
