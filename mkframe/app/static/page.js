// The page's state, and what each key and button does to it.

import { accepted, area, classKey, edited, identity, isAmong, isSuggestion, moved, tidy } from "./boxes.js";
import { $, counted, ImageList, notify, showClasses, showModel } from "./panels.js";
import { Picture } from "./picture.js";
import { get, Outbox, post } from "./server.js";
import { Stage } from "./stage.js";

const POLL_MS = 600;
const FIRST_CLASS = "object";
const COLOURS = ["#3ddc97", "#ffb627", "#4cc9f0", "#ff6b9d", "#b794ff", "#f7f052", "#ff7f50", "#9be564", "#7c9cff", "#f0a6ca"];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

let status = await get("status");
let image = null; // {name, labels, suggestions, dismissed, selected}; no labels until they are loaded
let active = null;
let prefetched = null;
let saves = 0;
const classes = [];
const [visited, undone, done] = [[], [], []];
const skipped = new Set();

const colour = (label) => COLOURS[classes.indexOf(label)] ?? `hsl(${classes.indexOf(label) * 137.5} 85% 70%)`;
const list = new ImageList((name) => open(name));
const outbox = new Outbox(status.folder.id, saved, showSaved);
const stage = new Stage($("canvas"), {
  colour,
  activeColour: () => (active ? colour(active) : COLOURS[0]),
  draw: (box) => edit({ add: [{ label: active ?? FIRST_CLASS, box }] }),
  reshape: (item, box) => replace(item, { box }),
  click: (item) => (isSuggestion(item) ? replace(item, {}) : select(item)),
  remove,
  zoomed: (scale) => ($("fit").textContent = `${Math.round(100 * scale)}%`),
});

// Edits

/** The labels on disk, with the edits that are on their way there. */
function take(own, labels) {
  own.labels = outbox.for(own.name).reduce(edited, labels);
  if (own === image) show();
}

function saved(name, labels) {
  saves++;
  list.update([[name, labels.state, labels.boxes.length]]);
  if (image?.name === name && image.labels) take(image, labels);
}

function send(change) {
  if (image.name === change.image && image.labels) image.labels = edited(image.labels, change);
  outbox.add(change);
  show();
}

function edit({ add = [], remove = [], complete }, selected = null) {
  if (!image.labels) return;
  const there = new Set(image.labels.boxes.map(identity));
  const change = { image: image.name, add: add.filter((x) => !there.has(identity(x))), remove, complete };
  const before = complete === undefined ? undefined : image.labels.state === "complete";
  done.push([change, { image: image.name, add: remove, remove: change.add, complete: before }]);
  undone.length = 0;
  image.selected = selected && identity(selected);
  send(change);
}

/** A suggestion that is changed in any way is accepted with that. */
function replace(item, changes) {
  const next = { ...(isSuggestion(item) ? accepted(item) : item), ...changes };
  if (!isSuggestion(item) && identity(next) === identity(item)) return;
  if (isSuggestion(item) && changes.box) image.dismissed.push(item);
  edit({ add: [next], remove: isSuggestion(item) ? [] : [item] }, next);
}

function remove(item = stage.selected ?? stage.hovered) {
  if (!item) return;
  image.dismissed.push(item); // or the model would suggest a deleted box again
  isSuggestion(item) ? select(null) : edit({ remove: [item] });
}

function acceptAll() {
  const add = stage.items.filter(isSuggestion).map(accepted);
  if (add.length) edit({ add });
}

function stepThrough(from, to, side) {
  if (!from.length) return;
  to.push(from.pop());
  const change = to.at(-1)[side];
  send(change);
  if (change.image !== image.name) open(change.image);
}

function nudge(offset, resize) {
  const [{ box }, { size }] = [stage.selected, image.labels];
  const shift = offset.map((x) => x * Math.max(1, Math.round(stage.pixel)));
  const next = resize ? tidy([box[0], box[1], box[2] + shift[0], box[3] + shift[1]], size) : moved(box, shift, size);
  if (area(next)) replace(stage.selected, { box: next });
}

function select(item) {
  image.selected = item && identity(item);
  show();
}

function selectNext(step) {
  const items = stage.items.toSorted((a, b) => a.box[0] - b.box[0] || a.box[1] - b.box[1]);
  const place = items.indexOf(stage.selected);
  const item = items.at((place < 0 ? Math.min(step, 0) : place + step) % items.length);
  select(item);
  if (item) stage.reveal(item.box);
}

function acceptSelected() {
  const item = stage.selected ?? stage.hovered;
  if (isSuggestion(item)) replace(item, {});
  if (item) selectNext(1);
}

// Classes

function known(label) {
  return classes.find((x) => x === label || classKey(x) === classKey(label)) ?? classes[classes.push(label) - 1];
}

function choose(label) {
  if (!label) return;
  active = known(label);
  if (stage.selected) replace(stage.selected, { label: active });
  show();
}

async function rename(old) {
  const name = prompt("Rename this class in every image:", old)?.trim();
  if (!name || name === old) return;
  if (classes.some((x) => classKey(x) === classKey(name))) return notify(`There is a class '${name}' already.`, true);
  if (outbox.waiting.length) return notify("Some edits are not saved yet.", true);
  await post("rename", { old, new: name });
  classes[classes.indexOf(old)] = active = name;
  done.length = undone.length = image.suggestions.length = 0; // they have the old name
  await refresh();
  show();
}

// Images

async function open(name, remember = true) {
  if (!name || name === image?.name) return;
  if (image && remember) visited.push(image.name);
  const own = (image = { name, suggestions: [], dismissed: [] });
  const picture = prefetched?.name === name ? prefetched : newPicture(name);
  history.replaceState(null, "", `#${encodeURIComponent(name)}`);
  stage.open(null, null);
  list.goTo(name);
  show();
  const labels = await get("labels", { image: name });
  if (own !== image) return;
  stage.open(picture, labels.size);
  take(own, labels);
  await suggest();
  if (upcoming()) prefetched = newPicture(upcoming());
}

const newPicture = (name) => new Picture(name, () => stage.redraw());

async function suggest() {
  const own = image;
  if (!own.labels || own.asking || own.labels.state === "complete" || (own.model ?? 0) === status.model.number) return;
  Object.assign(own, { model: status.model.number, asking: true });
  own.suggestions = await get("suggestions", { image: own.name }).finally(() => (own.asking = false));
  if (own === image) show();
}

function upcoming() {
  const isOpen = (name) => name !== image?.name && !skipped.has(name) && list.images.get(name).state !== "complete";
  return status.upcoming.find(isOpen) ?? [...list.images.keys()].find(isOpen);
}

function skip() {
  skipped.add(image.name);
  if (!upcoming()) skipped.clear();
  upcoming() ? open(upcoming()) : notify("No other image is left to do.");
}

function complete() {
  if (!image.labels) return;
  const left = stage.items.filter(isSuggestion).length;
  if (image.labels.state !== "complete") edit({ complete: true });
  skip();
  if (left) notify(`Marked complete without its ${counted(left, "suggestion")}. Ctrl+Z goes back, and A accepts them.`);
}

async function saveCounts() {
  const table = await (await post("counts")).blob();
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(table), download: `${status.folder.name}-counts.csv` });
  link.click();
}

async function saveModel() {
  notify(`The model is in ${(await (await post("model")).json()).folder}`);
}

// Showing

function show() {
  const { boxes = [], state } = image.labels ?? {};
  const least = $("threshold").value / 100;
  const passed = state === "complete" ? [] : image.suggestions.filter((x) => x.confidence >= least);
  const suggestions = passed.filter((x) => !isAmong(x, boxes) && !isAmong(x, image.dismissed));
  const items = [...boxes, ...suggestions];
  const here = new Map(boxes.map(({ label }) => [label, 0]));
  for (const { label } of boxes) here.set(label, here.get(label) + 1);
  const [totals, aps] = [new Map(status.counts), new Map(status.model.ap)];
  for (const label of [...[...totals.keys()].sort(), ...here.keys()]) known(label);
  active ??= classes[0];
  stage.show(items, (image.selected && items.find((x) => identity(x) === image.selected)) || null);

  const rows = classes.map((label) => ({
    label, colour: colour(label), active: label === active, here: here.get(label) ?? 0, total: totals.get(label) ?? 0, ap: aps.get(label),
  }));
  showClasses(rows, choose, rename);
  $("name").textContent = $("name").title = image.name;
  Object.assign($("state"), { textContent: state ?? "…", className: state ?? "" });
  $("threshold-value").textContent = `confidence ${$("threshold").value}%`;
  $("accept-all").firstChild.textContent = suggestions.length ? `Accept ${counted(suggestions.length, "suggestion")}` : "No suggestions";
  $("hint").textContent = hint(state, suggestions.length);
  for (const [id, usable] of Object.entries({ undo: done, redo: undone, back: visited, "accept-all": suggestions })) {
    $(id).disabled = !usable.length;
  }
  showSaved();
}

function hint(state, suggestions) {
  if (!classes.length) return "Name a class on the right, then drag a box around each of its objects.";
  if (isSuggestion(stage.selected)) return "Space accepts this suggestion, and X dismisses it. E selects the next.";
  if (stage.selected) return "Drag the box or its edges. A number sets its class, and X deletes it.";
  if (suggestions) return "Click a dashed box to accept it, or right-click to dismiss it. A accepts the rest.";
  if (state === "complete") return "This image is complete. You can still change its boxes.";
  return "Drag to draw a box. Press Enter once every object has one.";
}

function showSaved() {
  const text = outbox.problem ? "Not saved yet" : outbox.waiting.length ? "Saving…" : "Saved";
  Object.assign($("saved"), { textContent: text, className: outbox.problem ? "failed" : "" });
  if (outbox.problem) notify(outbox.problem, true);
}

async function refresh() {
  let next = await get("status", { since: status.revision });
  if (next.folder.id !== status.folder.id) return location.reload();
  if (next.run !== status.run) next = await get("status");
  const [own, before, changed] = [image, saves, next.images.length || next.model.number !== status.model.number];
  status = next;
  showModel(status);
  if (next.images.length) list.update(next.images);
  if (own.labels && next.images.some(([name]) => name === own.name)) { // perhaps in another tab
    const labels = await get("labels", { image: own.name });
    if (saves === before) take(own, labels);
  }
  if (changed) show();
  if (!stage.isDragging) suggest();
}

async function poll() {
  const gone = () => Object.assign($("activity"), { textContent: "mkframe has stopped", className: "" });
  await refresh().catch(gone);
  setTimeout(poll, POLL_MS);
}

// Keys and buttons

function slide(steps) {
  $("threshold").stepUp(steps);
  show();
}

const undo = () => stepThrough(done, undone, 1);
const redo = () => stepThrough(undone, done, 0);
const back = () => open(visited.pop(), false);
const toggle = () => edit({ complete: image.labels?.state !== "complete" });
const showKeys = () => $("keys").showModal();
const fit = () => stage.fit();

const KEYS = {
  enter: complete, m: toggle, n: skip, b: back, a: acceptAll, " ": acceptSelected, f: fit, "?": showKeys,
  x: () => remove(), delete: () => remove(), backspace: () => remove(),
  e: () => selectNext(1), q: () => selectNext(-1),
  "[": () => slide(-1), "]": () => slide(1),
  "+": () => stage.zoom(1.4), "=": () => stage.zoom(1.4), "-": () => stage.zoom(1 / 1.4),
  c: () => $("class-name").focus(),
  h: () => Object.assign(stage, { hidden: !stage.hidden }).redraw(),
  escape: () => (stage.isDragging ? stage.cancel() : select(null)),
};
const BUTTONS = {
  done: complete, state: toggle, skip, back, undo, redo, fit,
  "accept-all": acceptAll, "show-keys": showKeys, "save-model": saveModel, "save-counts": saveCounts,
};

function actionOf(event) {
  const [key, arrow] = [event.key.toLowerCase(), ARROWS[event.key]];
  if (event.metaKey || (event.ctrlKey && !event.altKey)) return { z: event.shiftKey ? redo : undo, y: redo }[key];
  if (/^\d$/.test(key)) return () => choose(classes[(Number(key) + 9) % 10]);
  if (arrow && event.altKey) return null;
  if (arrow && stage.selected) return () => nudge(arrow, event.shiftKey);
  if (arrow) return () => open(list.names[list.names.indexOf(image.name) + arrow[0] + arrow[1]]);
  return key === "enter" && event.repeat ? null : KEYS[key]; // a held key must not mark unseen images
}

addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (key === "Escape") target.blur();
  const forTarget = target.matches("button") ? ["Enter", " "].includes(key) : target.type === "range" && key in ARROWS;
  const action = !forTarget && target !== $("class-name") && !$("keys").open && actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});
// After a click, Enter and Space must not press that button again.
addEventListener("click", (event) => event.detail && event.target !== $("class-name") && document.activeElement.blur());
addEventListener("beforeunload", (event) => outbox.problem && event.preventDefault());
addEventListener("unhandledrejection", ({ reason }) => notify(reason.message, true));
for (const [id, action] of Object.entries(BUTTONS)) $(id).onclick = action;
$("threshold").oninput = show;
$("new-class").onsubmit = (event) => {
  event.preventDefault();
  choose($("class-name").value.trim());
  $("class-name").value = "";
  $("class-name").blur();
};

document.title = `${status.folder.name} – mkframe`;
$("folder").textContent = status.folder.name;
list.update(status.images);
showModel(status);
const asked = decodeURIComponent(location.hash.slice(1));
open(list.images.has(asked) ? asked : (upcoming() ?? list.names[0]));
poll();
