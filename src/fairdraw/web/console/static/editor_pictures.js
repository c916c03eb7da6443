// Lets a picture's field take a file, which is shrunk here until it fits the room that all pictures share.
const form = document.getElementById("editor");

const FILE_BYTES_MAX = 30_000_000;
const ROOM = Number(form.dataset.picturesMax); // in characters, as are the shares
// The banner's share leaves room for the pictures of eight prizes.
const BANNER = { width: 960, height: 480, share: ROOM * 0.55 };
const PRIZE = { width: 128, height: 128, share: ROOM * 0.055 };
const SIDE_MIN = 32;
const QUALITIES = [0.85, 0.7, 0.55, 0.4];
const KEPT_AS_IT_IS = /^data:image\/(gif|svg\+xml);/; // these may move, or have no pixels

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const isImage = (text) => text.startsWith("data:image/");

class Refusal extends Error {}

function asDataUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

// WebP where the browser can write it. Otherwise JPEG, unless that would lose a clear background.
function encode(canvas, quality) {
  const webp = canvas.toDataURL("image/webp", quality);
  if (webp.startsWith("data:image/webp")) return webp;
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const isOpaque = data.every((value, at) => at % 4 < 3 || value === 255);
  return canvas.toDataURL(isOpaque ? "image/jpeg" : "image/png", quality);
}

async function shrink(file, { width, height }, charsMax) {
  if (file.size > FILE_BYTES_MAX) throw new Refusal("This file is over 30 MB. Choose a smaller one.");
  const original = await asDataUrl(file);
  const image = make("img", { src: original });
  await image.decode();
  if (KEPT_AS_IT_IS.test(original) && original.length <= charsMax) return original;
  let scale = Math.min(1, width / image.naturalWidth, height / image.naturalHeight);
  do {
    const canvas = make("canvas", {
      width: Math.max(1, Math.round(image.naturalWidth * scale)),
      height: Math.max(1, Math.round(image.naturalHeight * scale)),
    });
    const pen = canvas.getContext("2d");
    pen.imageSmoothingQuality = "high";
    pen.drawImage(image, 0, 0, canvas.width, canvas.height);
    for (const quality of QUALITIES) {
      const shrunk = encode(canvas, quality);
      if (shrunk.length <= charsMax) return shrunk;
    }
    scale *= 0.8;
  } while (Math.max(image.naturalWidth, image.naturalHeight) * scale >= SIDE_MIN);
  throw new Refusal("There is no room for this picture. Remove another, or use an emoji.");
}

function roomFor(field, shape) {
  const others = [...form.querySelectorAll("[data-widget=picture] [name]")].filter((each) => each !== field);
  return Math.min(shape.share, ROOM - others.reduce((sum, each) => sum + each.value.length, 0));
}

function dress(widget) {
  const field = widget.querySelector("input");
  const shape = field.name === "play.banner" ? BANNER : PRIZE;
  const label = widget.dataset.label.toLowerCase();
  const thumbnail = make("img", { alt: `The chosen ${label}` });
  const chooser = make("input", { type: "file", accept: "image/*", hidden: true });
  const choose = make("button", { type: "button", textContent: "Choose a file", ariaLabel: `Choose a file for the ${label}` });
  const remove = make("button", { type: "button", className: "quiet", textContent: "Remove", ariaLabel: `Remove the ${label}` });
  const problem = make("span", { className: "fault", role: "alert" });
  const tools = make("div", { className: "row" });
  tools.append(choose, remove, chooser, problem);
  field.before(thumbnail);
  widget.append(tools);

  const draw = () => {
    field.hidden = isImage(field.value);
    thumbnail.hidden = remove.hidden = !field.hidden;
    if (field.hidden) thumbnail.src = field.value;
  };
  const set = (picture) => {
    field.value = picture;
    field.dispatchEvent(new Event("input", { bubbles: true }));
  };

  field.addEventListener("input", draw);
  choose.onclick = () => chooser.click();
  remove.onclick = () => {
    set("");
    choose.focus();
  };
  chooser.onchange = async () => {
    const [file] = chooser.files;
    if (!file) return;
    problem.textContent = "";
    try {
      set(await shrink(file, shape, roomFor(field, shape)));
    } catch (error) {
      const unreadable = "This is not a picture that the browser can read. Choose a PNG, JPEG, GIF, WebP or SVG file.";
      problem.textContent = error instanceof Refusal ? error.message : unreadable;
    }
    chooser.value = ""; // so that the same file can be chosen again
  };
  draw();
}

const dressAll = (within) => within.querySelectorAll("[data-widget=picture]").forEach(dress);
form.addEventListener("rowadded", ({ target }) => dressAll(target));
dressAll(form);
