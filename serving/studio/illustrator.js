// The desk of an illustrator.

import { again } from "./again.js";
import { anySeed, complain, element, guarded, latest, onFile, save, show, stamp, tile } from "./page.js";
import { ask, draw } from "./server.js";

// The server reduces the photo once, and those copies go to and fro. They give exactly what `size` would.
const SIZES = { preview: 1280, thumbnail: 384 };
const SEEDS_SHOWN = 6; // For a model without named styles.

export function illustratorDesk(model) {
  const { nodes, controls, parts } = stamp("illustrator");
  const tell = again(parts.again, model, "illustrate");
  const styles = model.styles.length
    ? model.styles.map((style) => ({ style }))
    : Array.from({ length: SEEDS_SHOWN }, (_, seed) => ({ seed }));
  let chosen = styles[0];
  let photo; // The file, its copies, and whether the preview is smaller.
  let offered; // The file that was given last.

  const domain = () => Number(controls.domain.value) || null;
  const options = () => ({
    ...chosen,
    blend: controls.blend.value,
    mix: controls.blend.value && controls.mix.value,
    strength: controls.strength.value === "1" ? null : controls.strength.value,
    domain: domain(),
  });

  const redraw = latest(async () => {
    if (!photo) return;
    const [own, fields] = [photo, options()];
    parts.status.textContent = "Drawing…";
    try {
      const { picture, version } = await draw(model, "illustrate", { photo: own.preview, ...fields });
      if (own !== photo) return;
      show(parts.after, picture);
      tell(
        version,
        { photo: own.file, ...fields, size: own.reduced ? SIZES.preview : null },
        own.sample ? [own.file] : [],
      );
      controls.download.disabled = false;
    } finally {
      parts.status.textContent = "";
    }
  });

  const rows = styles.map((style) => {
    const caption = style.style ?? `seed ${style.seed}`;
    return { style, tiles: ["artist", "gallery"].map((group) => tile(group, caption, () => choose(style))) };
  });

  function choose(style) {
    chosen = style;
    for (const row of rows) for (const { radio } of row.tiles) radio.checked = row.style === style;
    parts.reference.classList.toggle("chosen", "reference" in style);
    controls.seed.value = style.seed ?? "";
    changed();
  }

  function changed() {
    controls.mix.disabled = !controls.blend.value;
    complain();
    redraw();
  }

  // One at a time, and only those in sight, so that a model of many artists does not fill the server's queue.
  const inSight = new Set();
  const drawTiles = latest(async () => {
    const stale = (row) => row.drawnFrom !== photo || row.domain !== domain();
    for (let row; photo && (row = rows.find((own) => stale(own) && own.tiles.some(({ node }) => inSight.has(node))));) {
      Object.assign(row, { drawnFrom: photo, domain: domain() });
      const { picture } = await draw(model, "illustrate", { photo: photo.thumbnail, ...row.style, domain: row.domain });
      for (const { image } of row.tiles) show(image, picture);
    }
  });
  const watcher = new IntersectionObserver(
    (changes) => {
      for (const { target, isIntersecting } of changes) inSight[isIntersecting ? "add" : "delete"](target);
      drawTiles();
    },
    { rootMargin: "100%" },
  );

  const take = guarded(async (file, sample = false) => {
    offered = file;
    if (!sample) complain();
    parts.status.textContent = "Reading the photo…";
    try {
      const reduce = async (source, size) =>
        (await draw(model, "illustrate", { photo: source, strength: 0, size })).picture;
      const preview = await reduce(file, SIZES.preview);
      const [thumbnail, { width, height }] = await Promise.all([
        reduce(preview, SIZES.thumbnail),
        createImageBitmap(preview),
      ]);
      if (offered !== file) return;
      photo = { file, preview, thumbnail, sample, reduced: Math.max(width, height) === SIZES.preview };
      for (const image of [parts.before, parts.after]) show(image, preview);
      for (const part of [parts.frame, parts.gallery]) part.style.setProperty("--aspect", width / height);
      if (!sample) parts.caption.textContent = file.name;
    } finally {
      parts.status.textContent = "";
    }
    await redraw();
    drawTiles();
  });

  controls.download.onclick = guarded(async () => {
    const { file, sample } = photo;
    const fields = { photo: file, ...options() };
    parts.status.textContent = "Drawing at full size…";
    try {
      const { picture, version } = await draw(model, "illustrate", fields);
      save(picture, `${file.name.replace(/\.[^.]*$/, "")}-drawn.png`);
      tell(version, fields, sample ? [file] : []);
    } finally {
      parts.status.textContent = "";
    }
  });
  controls.gallery.onclick = () => {
    parts.gallery.hidden = !parts.gallery.hidden;
    controls.gallery.ariaExpanded = !parts.gallery.hidden;
    parts.gallery.scrollIntoView({ behavior: "smooth", block: "nearest" });
  };
  controls.split.oninput = () => parts.frame.style.setProperty("--split", `${controls.split.value}%`);
  controls.seed.oninput = () => controls.seed.value && choose({ seed: controls.seed.valueAsNumber });
  controls.shuffle.onclick = () => choose({ seed: anySeed() });
  controls.blend.onchange = controls.mix.oninput = controls.strength.oninput = changed;
  controls.domain.onchange = () => {
    changed();
    drawTiles();
  };
  onFile(controls.photo, take);
  onFile(controls.reference, (reference) => choose({ reference }));

  for (const {
    tiles: [small, large],
  } of rows) {
    parts.thumbnails.append(small.node);
    parts.gallery.firstElementChild.append(large.node);
    for (const { node } of [small, large]) watcher.observe(node);
  }
  controls.blend.append(...model.styles.map((value) => element("option", { value }, value)));
  controls.domain.append(...Array.from({ length: model.domains }, (_, number) => element("option", {}, number)));
  parts.blending.hidden = !model.styles.length;
  parts.domains.hidden = model.domains < 2;
  choose(chosen);
  guarded(async () => {
    const sample = new File([await (await ask("studio/sample.png")).blob()], "sample.png");
    if (!offered) await take(sample, true);
  })();
  return { nodes, take };
}
