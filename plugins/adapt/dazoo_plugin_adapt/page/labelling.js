"use strict";
const { images, classes, keys, storage } = JSON.parse(document.getElementById("data").textContent);
const element = (id) => document.getElementById(id);
const classButtons = [...element("classes").children];
const NOT_SURE = "";

// Every answer in order, as [image, label]. An image's last answer counts, and undoing drops the last of all.
let answers = [];
let current = 0;
let typed = "";
let stored = true;

try {
  ({ answers, current } = JSON.parse(localStorage.getItem(storage)) ?? { answers, current });
} catch {
  stored = false;
}

function show() {
  try {
    localStorage.setItem(storage, JSON.stringify({ answers, current }));
  } catch {
    stored = false;
  }
  const labels = new Map(answers);
  const label = labels.get(current);
  element("picture").src = images[current].picture;
  element("path").textContent = images[current].path;
  element("chosen").textContent = label === NOT_SURE ? "not sure" : (label ?? "");
  element("bar").value = labels.size;
  element("status").textContent =
    (labels.size === images.length ? "All done. Save the file." : `Image ${current + 1} of ${images.length}`) +
    (stored ? "" : " This browser keeps nothing on a reload, so save often.");
  classButtons.forEach((button, at) => {
    button.setAttribute("aria-pressed", classes[at] === label);
    button.hidden = !keys[at].startsWith(typed);
  });
}

function answer(label) {
  answers.push([current, label]);
  const labels = new Map(answers);
  const open = [...images.keys()].filter((at) => !labels.has(at));
  current = open.find((at) => at > current) ?? open[0] ?? current;
}

function undo() {
  if (!typed && answers.length) [current] = answers.pop();
}

function save() {
  // The apostrophe keeps a spreadsheet from running a name as a formula. dazoo takes it off again.
  const cell = (text) => `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const labels = new Map(answers);
  const rows = images.map((image, at) => [image.path, labels.get(at) ?? "", image.purpose].map(cell).join(","));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([["path,label,purpose", ...rows, ""].join("\r\n")], { type: "text/csv" }));
  link.download = "labels.csv";
  link.click();
}

function perform(action) {
  action();
  typed = "";
  show();
}

const commands = [
  ["unsure", " ", () => answer(NOT_SURE)],
  ["undo", "Backspace", undo],
  ["back", "ArrowLeft", () => (current = Math.max(current - 1, 0))],
  ["forward", "ArrowRight", () => (current = Math.min(current + 1, images.length - 1))],
  ["save", "Enter", save],
];

function onClick(button, action) {
  button.addEventListener("click", (event) => {
    if (event.detail) button.blur(); // after a mouse click, Space and Enter must not press this button again
    perform(action);
  });
}

function actionOf(key) {
  const code = typed + key.toLowerCase();
  if (keys.includes(code)) return () => perform(() => answer(classes[keys.indexOf(code)]));
  if (keys.some((other) => other.startsWith(code))) return () => ((typed = code), show());
  const command = commands.find(([, shortcut]) => shortcut === key);
  return command && (() => perform(command[2]));
}

document.addEventListener("keydown", (event) => {
  const pressesFocused = [" ", "Enter"].includes(event.key) && event.target.closest("button, a");
  const action = actionOf(event.key);
  if (!action || pressesFocused || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (event.repeat && !event.key.startsWith("Arrow")) return; // a held key must not label a run of images
  // Nobody should label an image that is off the screen, so then the key only brings it into view.
  const { top, bottom } = element("picture").getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) element("tool").scrollIntoView();
  if (bottom > 0 && top < innerHeight) action();
});

commands.forEach(([id, , action]) => onClick(element(id), action));
classButtons.forEach((button, at) => onClick(button, () => answer(classes[at])));
show();
