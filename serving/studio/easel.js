// The canvas: its history, and drawing on it with a mouse, a pen, a finger or the keyboard.

import { SIDE, apply, isBlank, paste, pixels, stroke } from "./marks.js";
import { element } from "./page.js";

const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP = { coarse: 16, fine: 4 };
const UNDO_DEPTH = 50; // Each step back holds 2 MB.

export class Easel {
  #past = []; // States: each layer's pixels and file, and the picture that they were traced from, if they are unchanged.
  #future = [];
  #mark; // The stroke that is under way.
  #pointer;
  #sheet;
  #nib = [SIDE / 2, SIDE / 2];

  /**
   * The layers' files are `side` pixels wide. `tool` gives the tool and colour in hand, `finish` gets each stroke, and
   * `changed` hears of each new state.
   */
  constructor(paper, { side, tool, finish, changed }) {
    Object.assign(this, { paper, tool, finish, changed });
    this.#sheet = element("canvas", { width: side, height: side }).getContext("2d", { willReadFrequently: true });
    const canvases = [...paper.querySelectorAll("canvas")];
    this.layers = Object.fromEntries(
      canvases.map((own) => [own.dataset.layer, own.getContext("2d", { willReadFrequently: true })]),
    );
    this.state = this.#snapshot();
    const place = ({ clientX, clientY }) => {
      const { left, top, width, height } = canvases[0].getBoundingClientRect();
      return [((clientX - left) / width) * SIDE, ((clientY - top) / height) * SIDE];
    };
    paper.onpointerdown = (event) => {
      // A pen takes over from a palm that landed first.
      if (this.#mark && event.pointerType === "pen") this.#abandon();
      if (this.#mark || ![0, 5].includes(event.button)) return;
      paper.setPointerCapture((this.#pointer = event.pointerId));
      this.#begin(place(event), event.button === 5 && { tool: "eraser" }); // Button 5 is a pen's other end.
    };
    paper.onpointermove = (event) => {
      if (event.pointerId !== this.#pointer) return;
      for (const own of [...(event.getCoalescedEvents?.() ?? []), event]) this.#extend(place(own));
    };
    paper.onpointerup = (event) => event.pointerId === this.#pointer && this.#end();
    paper.onpointercancel = (event) => event.pointerId === this.#pointer && this.#abandon();
    paper.onkeydown = (event) => this.#press(event);
    paper.onblur = () => this.#end();
    this.#showNib();
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  /** The marks become one step of the history. */
  add(marks, picture) {
    this.#restore();
    for (const mark of marks) apply(mark, this.layers);
    this.#past = [...this.#past.slice(1 - UNDO_DEPTH), this.state];
    this.#future = [];
    this.#become(this.#snapshot(picture));
  }

  undo() {
    this.#travel(this.#past, this.#future);
  }

  redo() {
    this.#travel(this.#future, this.#past);
  }

  #snapshot(picture) {
    const marked = Object.entries(this.layers).filter(([, layer]) => !isBlank(layer));
    const files = marked.map(([name, layer]) => {
      const { canvas } = paste(this.#sheet, name, layer.canvas);
      // `toBlob` would wait for an idle moment, which delays the picture after each stroke.
      const bytes = Uint8Array.from(atob(canvas.toDataURL().split(",")[1]), (letter) => letter.charCodeAt(0));
      return [name, new File([bytes], `${name}.png`)];
    });
    return {
      picture,
      files: Object.fromEntries(files),
      pixels: Object.fromEntries(marked.map(([name, layer]) => [name, pixels(layer)])),
    };
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.state);
    this.#become(from.pop());
  }

  #become(state) {
    this.state = state;
    this.#restore();
    if (this.#mark && this.#mark.tool !== "fill") stroke(this.#mark, this.layers);
    this.changed();
  }

  #restore() {
    for (const [name, layer] of Object.entries(this.layers)) {
      layer.putImageData(this.state.pixels[name] ?? new ImageData(SIDE, SIDE), 0, 0);
    }
  }

  #begin(point, override) {
    this.#mark = { ...this.tool(), ...override, points: [point] };
    if (this.#mark.tool === "fill") this.#end();
    else this.#extend(point);
  }

  #extend(point) {
    if (!this.#mark) return;
    this.#mark.points.push(point);
    stroke({ ...this.#mark, points: this.#mark.points.slice(-2) }, this.layers);
  }

  #end() {
    const mark = this.#mark;
    this.#mark = this.#pointer = undefined;
    this.#showNib();
    if (mark) this.finish(mark);
  }

  #abandon() {
    this.#mark = this.#pointer = undefined;
    this.#showNib();
    this.#restore();
  }

  #press(event) {
    if (event.key in MOVES) {
      const step = event.shiftKey ? STEP.fine : STEP.coarse;
      this.#nib = this.#nib.map((own, axis) => Math.min(SIDE, Math.max(0, own + step * MOVES[event.key][axis])));
      this.#extend(this.#nib);
    } else if (event.key === " " || event.key === "Enter") {
      if (!event.repeat) this.#mark ? this.#end() : this.#begin(this.#nib);
    } else if (event.key === "Escape") this.#abandon();
    else return;
    event.preventDefault();
    this.#showNib();
  }

  #showNib() {
    const nib = this.paper.querySelector(".nib");
    [nib.style.left, nib.style.top] = this.#nib.map((own) => `${(100 * own) / SIDE}%`);
    nib.classList.toggle("down", Boolean(this.#mark));
  }
}
