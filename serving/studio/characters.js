// The desk of a character model.

import { again } from "./again.js";
import { Easel } from "./easel.js";
import { SIDE } from "./marks.js";
import { anySeed, complain, element, guarded, latest, onFile, save, show, stamp, tile } from "./page.js";
import { draw, refine } from "./server.js";

const DIRECTIONS = 8;
const VARIATIONS = 8;

/** Round the colour circle and then the greys, each from dark to light. */
function inHueOrder(palette) {
  const rank = (hex) => {
    const [red, green, blue] = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
    const grey = Math.max(red, green, blue) - Math.min(red, green, blue) < 28;
    const hue = Math.atan2(Math.sqrt(3) * (green - blue), 2 * red - green - blue) / (2 * Math.PI);
    return 1000 * (grey ? 8 : Math.round(8 * hue + 8) % 8) + red + green + blue;
  };
  return [...new Set(palette)].sort((one, other) => rank(one) - rank(other));
}

export function charactersDesk(model) {
  const { nodes, controls, parts } = stamp("characters");
  const tell = again(parts.again, model, "generate");
  const layers = ["sketch", "colors"].filter((name) => model.inputs.includes(name));
  const checked = (name) => parts.easel.querySelector(`[name=${name}]:checked`)?.value;
  let shown; // The picture, and the fields that drew it.
  let refining; // Its AbortController.
  let varying;
  let edits = Promise.resolve(); // Some wait for the server, and all must keep their order.

  const sliders = Array.from({ length: DIRECTIONS }, (_, number) =>
    element("input", {
      type: "range",
      min: -3,
      max: 3,
      step: 0.1,
      value: 0,
      ariaLabel: `Direction ${number + 1}`,
      oninput: changed,
    }),
  );
  const easel = new Easel(parts.paper, {
    side: Math.min(SIDE, Math.max(256, 2 * model.size)), // More would only take the server longer to read.
    tool: () => ({ tool: checked("tool"), colour: checked("colour") }),
    finish: (mark) => edit(async () => easel.add([...(await underlay(mark)), mark])),
    changed() {
      parts.variations.hidden = true; // They are of the former drawing.
      changed();
    },
  });

  function edit(act) {
    edits = edits.then(guarded(act));
  }

  /** A traced picture is sent as it is, until the canvas is changed. */
  const inputs = ({ picture, files } = easel.state) => (picture ? { image: picture } : files);
  const options = () => ({
    ...inputs(),
    seed: controls.seed.valueAsNumber || 0,
    shift: sliders
      .map(({ value }) => value)
      .join()
      .replace(/(^|,)0(,0)*$/, ""),
  });
  const trace = async (fields) => createImageBitmap((await draw(model, "trace", fields)).picture);

  /** A colour map colours the whole character, so the first colour goes over those that the model chose. */
  async function underlay({ tool }) {
    const { sketch, colors } = easel.state.files;
    if (!["fill", "brush"].includes(tool) || colors || !sketch) return [];
    const { picture } = await draw(model, "generate", options());
    return [{ tool: "underlay", bitmaps: { colors: await trace({ image: picture, layer: "colors", sketch }) } }];
  }

  function display(picture) {
    show(parts.result, picture);
    parts.glimpse.src = parts.result.src;
  }

  function present({ picture, version }, fields) {
    shown = { picture, fields };
    display(picture);
    tell(version, fields, [fields.sketch, fields.colors].filter(Boolean));
    controls.download.disabled = false;
  }

  const redraw = latest(async () => {
    const fields = options();
    // An imported model has no encoder, and meets a picture only by refining.
    const unread = fields.image && !model.inputs.includes("image");
    if (unread) delete fields.image;
    const drawn = await draw(model, "generate", fields);
    if (refining) return;
    present(drawn, fields);
    parts.status.textContent = hint(fields, unread);
  });

  function hint({ sketch, colors, image }, unread) {
    if (unread) return "Press Refine to move towards the picture.";
    if (colors && model.combines) return "The canvas sets the colours, so seeds and directions change little.";
    if (sketch || colors || image) return "";
    return `Drawn from the seed alone.${layers.length ? " Draw on the canvas to steer it." : ""}`;
  }

  function changed() {
    refining?.abort();
    refining = undefined;
    const empty = !Object.keys(inputs()).length;
    [controls.undo.disabled, controls.redo.disabled] = [!easel.canUndo, !easel.canRedo];
    controls.clear.disabled = controls.refine.disabled = empty;
    complain();
    redraw();
  }

  function take(file) {
    edit(async () => {
      const bitmaps = Object.fromEntries(
        await Promise.all(layers.map(async (layer) => [layer, await trace({ image: file, layer })])),
      );
      controls.seed.value = 0; // Seed 0 keeps the picture's colours.
      easel.add([{ tool: "picture", bitmaps }], file);
    });
  }

  function showRefining(active) {
    const focused = [controls.refine, controls.cancel].includes(document.activeElement);
    controls.refine.hidden = active;
    controls.cancel.hidden = parts.progress.hidden = !active;
    if (focused) (active ? controls.cancel : controls.refine).focus();
  }

  controls.refine.onclick = guarded(async () => {
    if (!controls.steps.reportValidity()) return;
    const [own, fields] = [new AbortController(), { ...options(), steps: controls.steps.valueAsNumber || 1 }];
    refining = own;
    complain();
    showRefining(true);
    parts.progress.removeAttribute("value");
    parts.status.textContent = "Refining…";
    try {
      for await (const { step, steps, picture, version } of refine(model, fields, own.signal)) {
        Object.assign(parts.progress, { max: steps, value: step });
        if (step === steps) present({ picture, version }, fields);
        else if (picture) display(picture);
      }
      parts.status.textContent = `Refined in ${fields.steps} steps.`;
    } catch (error) {
      // No command gives a refinement that was cut short, so the picture before it returns.
      if (shown) display(shown.picture);
      parts.status.textContent = "Refining was stopped.";
      throw error;
    } finally {
      if (refining === own) refining = undefined;
      showRefining(false);
    }
  });
  controls.cancel.onclick = () => refining?.abort();

  controls.vary.onclick = guarded(async () => {
    varying?.abort();
    const [{ signal }, fields, first] = [(varying = new AbortController()), options(), anySeed()];
    if (!model.inputs.includes("image")) delete fields.image;
    const tiles = Array.from({ length: VARIATIONS }, (_, number) =>
      tile("variation", `seed ${first + number}`, () => {
        controls.seed.value = first + number;
        changed();
      }),
    );
    parts.variations.replaceChildren(...tiles.map(({ node }) => node));
    parts.variations.hidden = false;
    parts.variations.scrollIntoView({ block: "nearest" });
    await Promise.all(
      tiles.map(async ({ image }, number) =>
        show(image, (await draw(model, "generate", { ...fields, seed: first + number }, signal)).picture),
      ),
    );
  });

  controls.undo.onclick = () => edit(() => easel.undo());
  controls.redo.onclick = () => edit(() => easel.redo());
  controls.clear.onclick = () => edit(() => easel.add([{ tool: "clear" }]));
  controls.download.onclick = () => save(shown.picture, `${model.name}-${shown.fields.seed}.png`);
  controls.seed.oninput = changed;
  controls.centre.onclick = () => {
    for (const slider of sliders) slider.value = 0;
    changed();
  };
  onFile(controls.picture, take);

  const tools = Object.fromEntries([...parts.easel.querySelectorAll("[name=tool]")].map((own) => [own.value, own]));
  const colours = inHueOrder(model.palette);
  parts.palette.append(
    ...colours.map((value, number) => {
      const radio = element("input", {
        type: "radio",
        name: "colour",
        value,
        ariaLabel: value,
        checked: number === colours.length >> 3,
      });
      radio.onclick = () =>
        ["fill", "brush"].includes(checked("tool")) || tools[layers.includes("sketch") ? "fill" : "brush"].click();
      const swatch = element("label", { title: value }, radio);
      swatch.style.background = value;
      return swatch;
    }),
  );
  parts.directions.append(
    ...sliders.map((slider, number) => element("label", { className: "wide" }, `${number + 1}`, slider)),
  );
  for (const part of parts.easel.querySelectorAll("[data-layer]")) part.hidden = !layers.includes(part.dataset.layer);
  for (const part of parts.easel.querySelectorAll("[aria-label=Tool], .paper, #keys")) part.hidden = !layers.length;
  tools[layers.includes("sketch") ? "pen" : "brush"].checked = true;
  changed();

  function shortcut(event) {
    if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z" || event.target.type === "number") return;
    event.preventDefault();
    controls[event.shiftKey ? "redo" : "undo"].click();
  }
  return { nodes, take, shortcut };
}
