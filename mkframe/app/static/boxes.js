// An item is a person's box or a suggestion: {label, box: [x1, y1, x2, y2], confidence?}.

export const classKey = (label) => label.normalize().toLowerCase().trim().split(/\s+/).join(" ");
export const identity = ({ label, box }) => `${box.map((x) => x.toFixed(2))} ${label}`;
export const isSuggestion = (item) => item?.confidence !== undefined;
export const accepted = ({ label, box }) => ({ label, box });
export const area = ([x1, y1, x2, y2]) => Math.max(x2 - x1, 0) * Math.max(y2 - y1, 0);
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export function iou(a, b) {
  if (a[0] >= b[2] || b[0] >= a[2]) return 0;
  const shared = area(a.map((x, side) => (side < 2 ? Math.max : Math.min)(x, b[side])));
  return shared / (area(a) + area(b) - shared);
}

/** With its corners in order and inside the image. */
export function tidy([x1, y1, x2, y2], size) {
  const box = [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
  return box.map((x, side) => Math.round(100 * clamp(x, 0, size[side % 2])) / 100);
}

/** Moved as far as the image allows. */
export function moved(box, offset, size) {
  const allowed = offset.map((x, axis) => clamp(x, -box[axis], size[axis] - box[axis + 2]));
  return tidy(box.map((x, side) => x + allowed[side % 2]), size);
}

/** An image's labels after an edit, as mkframe will have them. */
export function edited(labels, { add = [], remove = [], complete = labels.state === "complete" }) {
  const byIdentity = new Map(labels.boxes.map((item) => [identity(item), item]));
  for (const item of remove) byIdentity.delete(identity(item));
  for (const item of add) byIdentity.set(identity(item), item);
  const boxes = [...byIdentity.values()];
  return { ...labels, boxes, state: complete ? "complete" : boxes.length ? "partial" : "new" };
}

/** Whether a suggestion shows the same object as one of the items. */
export function isAmong({ label, box }, items) {
  return items.some((item) => iou(box, item.box) >= (item.label === label ? 0.5 : 0.7));
}
