// The campaign form's rows and folds.
const form = document.getElementById("editor");

// A preview is of the fields as they were sent.
form.addEventListener("input", () => {
  document.getElementById("review")?.remove();
  document.querySelector("#crowd button").classList.add("primary");
});

// The next page opens the same folds.
form.addEventListener("formdata", ({ formData }) => {
  for (const fold of form.querySelectorAll("[data-fold][open]")) formData.append(fold.dataset.fold, "open");
});

function changed(list) {
  list.nextElementSibling.disabled = list.children.length >= Number(list.dataset.max);
  list.dispatchEvent(new Event("input", { bubbles: true }));
}

// A row's number only has to differ from the others': the server counts them in the page's order.
function addRow(list) {
  const number = Number(list.dataset.next);
  list.dataset.next = number + 1;
  const row = document.getElementById(list.dataset.template).content.firstElementChild.cloneNode(true);
  for (const attribute of ["name", "data-fold", "data-rows"]) {
    for (const each of row.querySelectorAll(`[${attribute}^="@"]`)) {
      each.setAttribute(attribute, each.getAttribute(attribute).replace("@", `${list.dataset.rows}[${number}]`));
    }
  }
  list.append(row);
  row.dispatchEvent(new Event("rowadded", { bubbles: true }));
  for (const inner of row.querySelectorAll("[data-rows]")) {
    inner.dataset.next = 0;
    addRow(inner);
  }
  changed(list);
  return row;
}

for (const list of form.querySelectorAll("[data-rows]")) {
  list.dataset.next = list.children.length;
  list.nextElementSibling.disabled = list.children.length >= Number(list.dataset.max);
}

form.addEventListener("click", ({ target }) => {
  if (target.matches("[data-add]")) {
    addRow(target.previousElementSibling).querySelector("[type=text]").focus();
  }
  if (!target.matches("[data-remove], [data-up]")) return;
  const row = target.closest("fieldset");
  const list = row.parentElement;
  if (target.matches("[data-remove]")) {
    row.remove();
    changed(list);
    list.nextElementSibling.focus();
  } else {
    row.after(row.previousElementSibling);
    changed(list);
    (row.previousElementSibling ? target : row.querySelector("[type=text]")).focus();
  }
});

// A field that names a code set offers those of the form.
form.addEventListener("focusin", ({ target }) => {
  if (!target.list) return;
  const ids = [...form.querySelectorAll("#code_sets [name$='.id']")].map((field) => field.value.trim());
  target.list.replaceChildren(...ids.filter(Boolean).map((id) => new Option(id)));
});

// The browser's own scrolling would leave the heading at the foot of the window.
addEventListener("load", () => document.getElementById("review")?.scrollIntoView());
