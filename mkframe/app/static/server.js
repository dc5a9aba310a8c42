// Requests to mkframe, and the edits that it has not yet confirmed.

const RETRY_MS = 1000;

export const url = (path, query = {}) => `api/${path}?${new URLSearchParams(query)}`;

async function answered(request) {
  const response = await request.catch(() => null);
  if (!response) throw new Error("mkframe does not answer. Start it again: this page keeps your edits until then.");
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `mkframe failed (${response.status}).`);
}

export const get = async (path, query) => (await answered(fetch(url(path, query)))).json();

export function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return answered(fetch(url(path), { method: "POST", headers, body: JSON.stringify(body) }));
}

/** Sends edits in order. Until one is on disk it stays in the browser's storage, for a reload. */
export class Outbox {
  waiting = [];
  problem = "";
  #sending = false;

  constructor(folder, onSaved, onChange) {
    Object.assign(this, { folder, onSaved, onChange });
    const left = Object.keys(localStorage).filter((key) => key.startsWith(folder));
    this.waiting = left.sort().map((key) => JSON.parse(localStorage[key]));
    this.#send();
  }

  add(edit) {
    this.time = Math.max(Date.now(), (this.time ?? 0) + 1);
    const id = `${this.folder} ${this.time} ${crypto.randomUUID()}`;
    this.waiting.push({ ...edit, id, folder: this.folder });
    this.#send();
    localStorage.setItem(id, JSON.stringify(this.waiting.at(-1)));
  }

  for(image) {
    return this.waiting.filter((edit) => edit.image === image);
  }

  async #send() {
    if (this.#sending) return;
    this.#sending = true;
    const failed = new Set(); // an image whose file cannot be written holds up no other
    while (this.waiting.length) {
      const edit = this.waiting.find(({ image }) => !failed.has(image));
      if (!edit) {
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
        failed.clear();
        continue;
      }
      try {
        const labels = await (await post("edit", edit)).json();
        localStorage.removeItem(edit.id);
        this.waiting = this.waiting.filter((other) => other !== edit);
        if (!failed.size) this.problem = "";
        this.onSaved(edit.image, labels);
      } catch (error) {
        failed.add(edit.image);
        this.problem = error.message;
      }
      this.onChange();
    }
    this.#sending = false;
  }
}
