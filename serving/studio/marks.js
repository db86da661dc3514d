// How each kind of mark changes the canvas's two layers, `sketch` and `colors`, which are 2D contexts.

export const SIDE = 512;
const WIDTHS = { pen: 4, brush: 28, eraser: 26 };
const UNDER_THE_LINE = 3; // A fill reaches so far beneath the lines around it, and crosses no gap of twice this.

export function apply(mark, layers) {
  if (mark.tool === "fill") fill(layers, mark.points[0], mark.colour);
  else if (mark.points) stroke(mark, layers);
  else if (mark.tool !== "underlay") for (const layer of Object.values(layers)) layer.clearRect(0, 0, SIDE, SIDE);
  for (const [name, bitmap] of Object.entries(mark.bitmaps ?? {})) paste(layers[name], name, bitmap);
}

/** Replace all of a context with a picture of the named layer. */
export function paste(context, name, picture) {
  const { width, height } = context.canvas;
  context.clearRect(0, 0, width, height);
  context.imageSmoothingEnabled = name === "sketch"; // A colour map has no blended colours.
  context.drawImage(picture, 0, 0, width, height);
  return context;
}

export function stroke({ tool, colour, points }, layers) {
  for (const layer of { pen: [layers.sketch], brush: [layers.colors], eraser: Object.values(layers) }[tool]) {
    layer.save();
    Object.assign(layer, {
      lineWidth: WIDTHS[tool],
      lineCap: "round",
      lineJoin: "round",
      strokeStyle: tool === "brush" ? colour : "#000",
      globalCompositeOperation: tool === "eraser" ? "destination-out" : "source-over",
    });
    layer.beginPath();
    layer.moveTo(points[0][0] + 0.01, points[0][1]); // So that a tap leaves a dot.
    for (const point of points) layer.lineTo(...point);
    layer.stroke();
    layer.restore();
  }
}

export const pixels = (layer) => layer.getImageData(0, 0, SIDE, SIDE);
export const isBlank = (layer) => !new Uint32Array(pixels(layer).data.buffer).some((pixel) => pixel >>> 31);

function grown(mask, times) {
  for (; times > 0; times--) {
    const former = mask;
    mask = former.map(
      (own, at) =>
        own |
        former[at - SIDE] |
        former[at + SIDE] |
        (at % SIDE && former[at - 1]) |
        ((at + 1) % SIDE && former[at + 1]),
    );
  }
  return mask;
}

/** The area that the lines enclose. Without lines, the patch of one colour. */
function fill(layers, [x, y], colour) {
  const page = pixels(layers.colors);
  const [lines, colours] = [pixels(layers.sketch), page].map(({ data }) => new Uint32Array(data.buffer));
  const start = Math.min(SIDE - 1, Math.max(0, Math.round(y))) * SIDE + Math.min(SIDE - 1, Math.max(0, Math.round(x)));
  const ink = new Uint8Array(lines.map((pixel) => pixel >>> 24 > 64));
  const [thick, lined, under] = [grown(ink, UNDER_THE_LINE), ink.includes(1), colours[start]];
  const gap = thick[start] ? 0 : UNDER_THE_LINE; // A small area, such as an eye, is all within reach of its lines.
  const walls = lined ? (gap ? thick : ink) : new Uint8Array(colours.map((own) => own !== under));
  const area = new Uint8Array(SIDE * SIDE);
  for (const waiting = [start]; waiting.length;) {
    const at = waiting.pop();
    if (area[at] !== 0 || walls[at]) continue;
    area[at] = 1;
    waiting.push(at - SIDE, at + SIDE, at % SIDE ? at - 1 : at, (at + 1) % SIDE ? at + 1 : at);
  }
  const bytes = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const [paint] = new Uint32Array(new Uint8Array([...bytes, 255]).buffer);
  grown(area, lined ? gap + UNDER_THE_LINE : 1).forEach((inside, at) => inside && (colours[at] = paint));
  layers.colors.putImageData(page, 0, 0);
}
