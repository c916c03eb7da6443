const form = document.getElementById("editor");
const prizes = document.getElementById("prizes");
const add = document.getElementById("add-prize");

// A preview is of the fields as they were sent.
function dropPreview() {
  document.getElementById("review")?.remove();
  document.querySelector("#crowd button").classList.add("primary");
}
form.addEventListener("input", dropPreview);

if (prizes) {
  let next = prizes.children.length;
  const bound = () => (add.disabled = prizes.children.length >= Number(prizes.dataset.max));
  bound();
  add.addEventListener("click", () => {
    const prize = document.getElementById("new-prize").content.firstElementChild.cloneNode(true);
    for (const field of prize.querySelectorAll("[name]")) field.name = field.name.replace("[new]", `[${next}]`);
    next += 1;
    prizes.append(prize);
    prize.querySelector("[type=text]").focus();
    dropPreview();
    bound();
  });
  prizes.addEventListener("click", ({ target }) => {
    if (!target.matches("[data-remove]")) return;
    target.closest("fieldset").remove();
    dropPreview();
    bound();
    add.focus();
  });
}

// The browser's own scrolling would leave the heading at the foot of the window.
addEventListener("load", () => document.getElementById("review")?.scrollIntoView());
