// What surrounds the canvas. Names go into the page as text, never as markup.

import { url } from "./server.js";

const ROW = 54;
const SPARE_ROWS = 3;

export const $ = (id) => document.getElementById(id);
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

let noticeTimer;

export function notify(text, failed = false) {
  Object.assign($("notice"), { textContent: text, hidden: !text, className: failed ? "failed" : "" });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => ($("notice").hidden = true), failed ? 12000 : 6000);
}

/** The folder's images. Only the rows in view exist, so a folder may be of any size. */
export class ImageList {
  images = new Map();
  names = [];
  #filter = "all";
  #current = null;
  #rows = new Map();

  constructor(onOpen) {
    this.onOpen = onOpen;
    $("list").addEventListener("scroll", () => this.#showRows());
    new ResizeObserver(() => this.#showRows()).observe($("list"));
    for (const button of $("filters").children) {
      button.onclick = () => {
        for (const other of $("filters").children) other.ariaPressed = other === button;
        this.#filter = button.dataset.filter;
        this.update([]);
      };
    }
  }

  update(changed) {
    for (const [name, state, boxes] of changed) this.images.set(name, { state, boxes });
    const totals = { new: 0, partial: 0, complete: 0 };
    this.names = [];
    for (const [name, { state }] of this.images) {
      totals[state]++;
      if (this.#filter === "all" || (this.#filter === "complete") === (state === "complete")) this.names.push(name);
    }
    for (const state of ["complete", "partial"]) $(`bar-${state}`).style.width = `${(100 * totals[state]) / this.images.size}%`;
    const partial = totals.partial ? `, ${totals.partial} partial` : "";
    $("progress").textContent = `${totals.complete} of ${counted(this.images.size, "image")} complete${partial}`;
    $("rows").style.height = `${ROW * this.names.length}px`;
    this.#showRows();
  }

  goTo(name) {
    this.#current = name;
    const [list, top] = [$("list"), ROW * this.names.indexOf(name)];
    if (top >= 0 && (top < list.scrollTop || top + ROW > list.scrollTop + list.clientHeight)) {
      list.scrollTop = top - list.clientHeight / 2;
    }
    this.#showRows();
  }

  #showRows() {
    const first = Math.max(0, Math.floor($("list").scrollTop / ROW) - SPARE_ROWS);
    const names = this.names.slice(first, first + Math.ceil($("list").clientHeight / ROW) + 2 * SPARE_ROWS);
    for (const [name, row] of this.#rows) {
      if (!names.includes(name) && this.#rows.delete(name)) row.remove();
    }
    for (const [place, name] of names.entries()) {
      const [row, { state, boxes }] = [this.#rows.get(name) ?? this.#newRow(name), this.images.get(name)];
      const number = counted(boxes, "box", "boxes");
      Object.assign(row, { className: `row ${state}`, ariaCurrent: name === this.#current });
      row.lastChild.textContent = { new: "No labels", partial: `${number}, partial`, complete: `✓ ${number}` }[state];
      row.style.top = `${ROW * (first + place)}px`;
    }
    this.#loadThumbnail();
  }

  #newRow(name) {
    const parts = [element("img", { alt: "" }), element("span", { className: "name" }, element("bdi", {}, name)), element("small")];
    const row = element("button", { title: name, tabIndex: -1, onclick: () => this.onOpen(name) }, ...parts);
    this.#rows.set(name, $("rows").appendChild(row));
    return row;
  }

  /** One at a time, since a large image takes long to decode, and edits must not wait. */
  async #loadThumbnail() {
    const [name, row] = [...this.#rows].find(([, own]) => !own.firstChild.src) ?? [];
    if (!row || this.loading) return;
    this.loading = true;
    row.firstChild.src = url("picture", { image: name, side: 112 });
    await row.firstChild.decode().catch(() => {});
    this.loading = false;
    this.#loadThumbnail();
  }
}

/** Each class is {label, colour, active, here, total, ap}. */
export function showClasses(classes, onChoose, onRename) {
  const holder = $("classes");
  while (holder.children.length > classes.length) holder.lastChild.remove();
  for (const [place, { label, colour, active, here, total, ap }] of classes.entries()) {
    const parts = [element("b"), element("span", { className: "name" }), element("span"), element("small")];
    const row = holder.children[place] ?? holder.appendChild(element("button", { className: "class" }, ...parts));
    const texts = [place < 10 ? (place + 1) % 10 : "", label, here, `· ${total.toLocaleString("en")}`];
    texts.forEach((text, part) => (row.children[part].textContent = text));
    const title = `${label}${ap === undefined ? "" : `: AP50 ${Math.round(100 * ap)}%`}\nDouble-click to rename`;
    Object.assign(row, { title, ariaPressed: active, onclick: () => onChoose(label), ondblclick: () => onRename(label) });
    row.style.setProperty("--colour", colour);
  }
}

export function showModel({ model, counted: share }) {
  const { number, learning, problem, images, curve } = model;
  const activity = learning ? "● learning" : number ? `from ${counted(images, "image")}` : "none yet";
  Object.assign($("activity"), { textContent: activity, className: learning ? "busy" : "" });
  Object.assign($("advice"), { textContent: problem || advice(model), className: problem ? "failed" : "" });
  $("save-model").disabled = !number;
  $("save-counts").disabled = share !== null;
  $("save-counts").textContent = share === null ? "Save counts" : `Counting ${Math.round(100 * share)}%`;
  $("quality").hidden = !curve.length;
  $("curve").toggleAttribute("hidden", curve.length < 2);
  if (!curve.length) return;
  const [most, ap] = curve.at(-1);
  const points = curve.map(([count, own]) => [(240 * (count - curve[0][0])) / (most - curve[0][0] || 1), 56 * (1 - own)]);
  const [, area, line, dot] = $("curve").children;
  $("ap").textContent = `${Math.round(100 * ap)}%`;
  area.setAttribute("points", `0,56 ${points.join(" ")} 240,56`);
  line.setAttribute("points", points.join(" "));
  dot.setAttribute("cx", 240);
  dot.setAttribute("cy", 56 * (1 - ap));
}

function advice({ number, learning, curve, ap }) {
  if (!number) return learning ? "The first suggestions are on their way." : "It starts to learn once a class has two boxes.";
  if (!curve.length) return "After a few complete images, you will see here how good it is.";
  const [images, now] = curve.at(-1);
  const [label, least] = ap.reduce((a, b) => (b[1] < a[1] ? b : a), ["", 1]);
  const weakest = least < now - 0.1 ? ` It is weakest on ${label}, at ${Math.round(100 * least)}%.` : "";
  const earlier = curve.findLast(([count]) => count <= (2 * images) / 3);
  if (images < 10) return `A rough figure, from so few images.${weakest}`;
  if (!earlier) return `Label more images to see whether it still gains.${weakest}`;
  const [gain, last] = [Math.round(100 * (now - earlier[1])), counted(images - earlier[0], "image")];
  return (gain > 1 ? `The last ${last} added ${gain} points. More will help.` : `The last ${last} added little. This may be a good time to stop.`) + weakest;
}
