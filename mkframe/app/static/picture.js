// An image's pixels: all of it at a small size, and sharper tiles for the part that is in view.

import { url } from "./server.js";

const OVERVIEW = 2048;
const TILE = 1024;
const MOST_TILES = 48;
const MOST_LOADING = 3; // a browser has six connections, and edits must not wait for one

export class Picture {
  #tiles = new Map();
  #loading = 0;

  constructor(name, onLoad) {
    Object.assign(this, { name, onLoad, overview: new Image() });
    this.overview.src = url("picture", { image: name, side: OVERVIEW });
    this.overview.decode().then(onLoad, () => {});
  }

  /** The context is in the image's pixels, each of which has `scale` of the screen's. */
  draw(context, size, visible, scale) {
    context.imageSmoothingEnabled = scale < 6;
    if (!this.overview.naturalWidth) return;
    context.drawImage(this.overview, 0, 0, ...size);
    const long = Math.max(...size);
    if (long <= OVERVIEW || long * scale <= OVERVIEW) return;
    const level = Math.max(0, Math.floor(0.3 - Math.log2(scale)));
    const step = long / Math.ceil(long / 2 ** level);
    const span = (axis) => [
      Math.max(0, Math.floor(visible[axis] / step / TILE)),
      Math.ceil(Math.min(visible[axis + 2], size[axis] - step) / step / TILE),
    ];
    const [[left, right], [top, bottom]] = [span(0), span(1)];
    for (let row = top; row < bottom; row++) {
      for (let column = left; column < right; column++) {
        const tile = this.#tile(url("tile", { image: this.name, level, column, row }));
        const place = [column * TILE, row * TILE, tile?.width, tile?.height];
        if (tile) context.drawImage(tile, ...place.map((x) => x * step));
      }
    }
  }

  /** Nothing until it is loaded. The map's order is that of last use. */
  #tile(address) {
    const tile = this.#tiles.get(address);
    if (this.#tiles.delete(address)) {
      this.#tiles.set(address, tile);
    } else if (this.#loading < MOST_LOADING) {
      this.#load(address);
    }
    return tile;
  }

  async #load(address) {
    this.#loading++;
    this.#tiles.set(address, null);
    if (this.#tiles.size > MOST_TILES) this.#tiles.delete(this.#tiles.keys().next().value);
    try {
      this.#tiles.set(address, await createImageBitmap(await (await fetch(address)).blob()));
    } catch {
      // The overview shows in its place.
    }
    this.#loading--;
    this.onLoad();
  }
}
