// The canvas: it shows an image with its boxes, and turns the pointer's moves into edits.

import { area, clamp, isSuggestion, moved, tidy } from "./boxes.js";

// Distances on the screen, in CSS pixels
const GRIP = 7;
const LEAST_DRAG = 4;
const MARGIN = 20;
const MOST_TAGS = 40;

export class Stage {
  picture = null;
  size = null;
  items = [];
  selected = null;
  hovered = null;
  hidden = false;
  #scale = 1;
  #origin = [0, 0];
  #pointer = null;
  #drag = null;
  #frame = 0;

  /** `page` has colour(label), activeColour(), and what to do: draw, reshape, click, remove, zoomed. */
  constructor(canvas, page) {
    Object.assign(this, { canvas, page, context: canvas.getContext("2d") });
    new ResizeObserver(() => this.fit()).observe(canvas);
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", () => this.#release());
    canvas.addEventListener("pointercancel", () => this.cancel());
    canvas.addEventListener("pointerleave", () => this.#point(null));
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  get isDragging() {
    return Boolean(this.#drag);
  }

  /** A pixel of the screen, in those of the image. */
  get pixel() {
    return 1 / this.#scale;
  }

  open(picture, size) {
    Object.assign(this, { picture, size, items: [], selected: null, hovered: null });
    this.#drag = null;
    this.fit();
  }

  show(items, selected) {
    Object.assign(this, { items, selected });
    this.#point(this.#pointer);
  }

  cancel() {
    this.#drag = null;
    this.redraw();
  }

  fit() {
    if (!this.size) return this.redraw();
    this.#look(this.size.map((x) => x / 2), this.#room.map((x) => x / 2), this.#fitting);
  }

  zoom(factor, around = this.#pointer ?? this.#room.map((x) => x / 2)) {
    if (!this.size) return;
    const scale = clamp(this.#scale * factor, this.#fitting / 2, Math.max(40, this.#fitting));
    this.#look(this.#inImage(around), around, scale);
  }

  /** Pan to a box that is out of view. */
  reveal(box) {
    if (this.#onScreen(box).every((x, side) => x >= 0 && x <= this.#room[side % 2])) return;
    const centre = [0, 1].map((axis) => (box[axis] + box[axis + 2]) / 2);
    this.#look(centre, this.#room.map((x) => x / 2), this.#scale);
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#draw();
    });
  }

  get #room() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get #fitting() {
    return Math.min(...this.#room.map((x, axis) => Math.max(x - 2 * MARGIN, 1) / this.size[axis]));
  }

  #look(inImage, onScreen, scale) {
    this.#origin = onScreen.map((x, axis) => x - inImage[axis] * scale);
    this.#scale = scale;
    this.page.zoomed(scale);
    this.redraw();
  }

  #inImage(values) {
    return values.map((x, side) => (x - this.#origin[side % 2]) / this.#scale);
  }

  #onScreen(values) {
    return values.map((x, side) => x * this.#scale + this.#origin[side % 2]);
  }

  #wheel(event) {
    event.preventDefault();
    const distance = event.deltaY * (event.deltaMode ? 33 : event.ctrlKey ? 6 : 1); // or a pinch
    this.zoom(Math.exp(-clamp(distance, -150, 150) / 450), [event.offsetX, event.offsetY]);
  }

  /** The sides of the selected box that the pointer holds: none inside it, and null outside. */
  #grip() {
    if (!this.selected || !this.#pointer || this.hidden) return null;
    const box = this.#onScreen(this.selected.box);
    const sides = [];
    for (const [axis, x] of this.#pointer.entries()) {
      const [near, far] = [box[axis], box[axis + 2]];
      const inward = Math.min(GRIP, (far - near) / 4);
      if (x < near - GRIP || x > far + GRIP) return null;
      if (x < near + inward) sides.push(axis);
      if (x > far - inward) sides.push(axis + 2);
    }
    return sides;
  }

  #point(pointer) {
    this.#pointer = pointer;
    this.hovered = null;
    if (pointer && !this.hidden) {
      const [[x, y], slack] = [this.#inImage(pointer), 3 * this.pixel];
      for (const item of this.items) {
        const [x1, y1, x2, y2] = item.box;
        const inside = x > x1 - slack && x < x2 + slack && y > y1 - slack && y < y2 + slack;
        if (inside && !(this.hovered && area(this.hovered.box) <= area(item.box))) this.hovered = item;
      }
    }
    const sides = this.#drag ? this.#drag.sides : this.#grip();
    const compass = sides?.map((side) => "wnes"[side]).reverse().join("");
    this.canvas.style.cursor = this.#drag?.pans ? "grabbing" : compass ? `${compass}-resize` : sides ? "move" : "crosshair";
    this.redraw();
  }

  #press(event) {
    if (!this.size) return;
    document.activeElement.blur();
    this.#point([event.offsetX, event.offsetY]);
    this.canvas.setPointerCapture(event.pointerId);
    const pans = event.button !== 0 || event.shiftKey;
    const sides = pans ? null : this.#grip();
    const item = sides && this.selected;
    this.#drag = { start: this.#pointer, origin: this.#origin, button: event.button, pans, sides, item };
  }

  #move(event) {
    const [drag, pointer] = [this.#drag, [event.offsetX, event.offsetY]];
    const offset = drag?.start.map((x, axis) => pointer[axis] - x);
    if (drag && (drag.moved ||= Math.hypot(...offset) >= LEAST_DRAG)) {
      const shift = offset.map((x) => x * this.pixel);
      if (drag.pans) {
        this.#origin = drag.origin.map((x, axis) => x + offset[axis]);
      } else if (!drag.item) {
        drag.corner ??= this.#inImage(drag.start);
        drag.box = tidy([...drag.corner, ...this.#inImage(pointer)], this.size);
      } else if (drag.sides.length) {
        drag.box = tidy(drag.item.box.map((x, side) => x + drag.sides.includes(side) * shift[side % 2]), this.size);
      } else {
        drag.box = moved(drag.item.box, shift, this.size);
      }
    }
    this.#point(pointer);
  }

  #release() {
    const drag = this.#drag;
    this.cancel();
    if (drag && !drag.moved) {
      if (drag.button === 0) this.page.click(this.hovered);
      if (drag.button === 2 && this.hovered) this.page.remove(this.hovered);
    } else if (drag?.box && [0, 1].every((axis) => drag.box[axis + 2] - drag.box[axis] >= 2 * this.pixel)) {
      drag.item ? this.page.reshape(drag.item, drag.box) : this.page.draw(drag.box);
    }
  }

  #draw() {
    const { canvas, context } = this;
    const ratio = devicePixelRatio;
    const [width, height] = this.#room.map((x) => Math.round(x * ratio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.reset();
    if (!this.size) return;
    const visible = this.#inImage([0, 0, ...this.#room]);
    context.setTransform(this.#scale * ratio, 0, 0, this.#scale * ratio, ...this.#origin.map((x) => x * ratio));
    this.picture.draw(context, this.size, visible, this.#scale * ratio);
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    if (this.hidden) return;

    const drag = this.#drag?.box ? this.#drag : null;
    const inView = ({ box }) => box[2] > visible[0] && box[0] < visible[2] && box[3] > visible[1] && box[1] < visible[3];
    const items = this.items.filter((item) => inView(item) && !(drag?.item && item === this.selected));
    const few = items.length <= MOST_TAGS;
    for (const item of items) this.#outline(item.box, this.page.colour(item.label), isSuggestion(item), few);
    if (few && !drag) items.forEach((item) => this.#tag(item, false));
    if (this.#pointer && !this.#grip() && !this.#drag?.pans) this.#crosshair();
    if (drag) {
      this.#highlight(drag.box, drag.item ? this.page.colour(drag.item.label) : this.page.activeColour(), true);
      return;
    }
    for (const item of new Set([this.hovered, this.selected].filter(Boolean))) {
      this.#highlight(item.box, this.page.colour(item.label), item === this.selected, isSuggestion(item));
      this.#tag(item, true);
    }
  }

  #rectangle(box) {
    const [x1, y1, x2, y2] = this.#onScreen(box).map(Math.round);
    return [x1, y1, x2 - x1, y2 - y1];
  }

  /** A dark `halo` sets it off from any ground, and takes as long again to draw. */
  #outline(box, colour, dashed, halo) {
    const [context, rectangle] = [this.context, this.#rectangle(box)];
    context.setLineDash(dashed ? [7, 5] : []);
    if (halo) Object.assign(context, { strokeStyle: "#0007", lineWidth: 4 }).strokeRect(...rectangle);
    Object.assign(context, { strokeStyle: colour, lineWidth: 2 }).strokeRect(...rectangle);
    context.setLineDash([]);
  }

  #highlight(box, colour, grips, dashed = false) {
    const [context, [x, y, width, height]] = [this.context, this.#rectangle(box)];
    Object.assign(context, { fillStyle: colour, globalAlpha: 0.16 }).fillRect(x, y, width, height);
    context.globalAlpha = 1;
    this.#outline(box, colour, dashed, true);
    Object.assign(context, { fillStyle: "#fff", strokeStyle: "#000", lineWidth: 1 });
    for (const corner of grips ? [0, 1, 2, 3] : []) {
      const square = [x + (corner % 2) * width - 3.5, y + (corner >> 1) * height - 3.5, 7, 7];
      context.fillRect(...square);
      context.strokeRect(...square);
    }
  }

  /** Unless it is asked for in `full`, a tag is no wider than its box. */
  #tag(item, full) {
    const [context, [x, y, room]] = [this.context, this.#rectangle(item.box)];
    const [colour, suggested] = [this.page.colour(item.label), isSuggestion(item)];
    const text = suggested ? `${item.label} ${Math.round(100 * item.confidence)}%` : item.label;
    context.font = "600 11px system-ui, sans-serif";
    const [width, top] = [context.measureText(text).width + 8, Math.max(y - 17, 0)];
    if (!full && width > room + 8) return;
    Object.assign(context, { fillStyle: suggested ? "#000c" : colour }).fillRect(x - 1, top, width, 16);
    Object.assign(context, { fillStyle: suggested ? colour : "#000" }).fillText(text, x + 3, top + 12);
  }

  #crosshair() {
    const [[x, y], [width, height]] = [this.#pointer.map(Math.round), this.#room];
    for (const [fillStyle, offset] of [["#fff6", 0], ["#0004", 1]]) {
      Object.assign(this.context, { fillStyle }).fillRect(x + offset, 0, 1, height);
      this.context.fillRect(0, y + offset, width, 1);
    }
  }
}
