// Puts a colour picker beside each colour that a field holds. The text stays what is sent.
const COLOUR = /^#([0-9a-f]{3}){1,2}$/i;

const sixDigits = (colour) => (colour.length === 4 ? colour.replace(/\w/g, "$&$&") : colour);

function coloursIn(text) {
  const colours = text.split(/[\s,;]+/).filter(Boolean);
  return colours.length && colours.every((colour) => COLOUR.test(colour)) ? colours.map(sixDigits) : null;
}

for (const widget of document.querySelectorAll("[data-widget^=colour]")) {
  const field = widget.querySelector("input");
  const swatches = widget.appendChild(Object.assign(document.createElement("div"), { className: "swatches" }));

  const swatch = (value, at, all) => {
    const ariaLabel = `Pick: ${widget.dataset.label}${all.length > 1 ? `, ${at + 1}` : ""}`;
    return Object.assign(document.createElement("input"), { type: "color", value, ariaLabel });
  };
  const draw = () => swatches.replaceChildren(...(coloursIn(field.value) ?? coloursIn(field.placeholder)).map(swatch));

  field.addEventListener("input", draw);
  swatches.addEventListener("input", () => {
    field.value = [...swatches.children].map((each) => each.value).join(", ");
  });
  if (widget.dataset.widget === "colours") {
    // Each game has default colours of its own.
    const game = field.form.elements["play.game"];
    const follow = () => {
      field.placeholder = JSON.parse(widget.closest("#looks").dataset.colours)[game.value].join(", ");
      draw();
    };
    game.addEventListener("input", follow);
    follow();
  }
  draw();
}
