// What both desks do with the page. Text goes in only as text nodes, never as markup.

const trouble = document.querySelector("#trouble");
trouble.querySelector("button").onclick = () => complain();

export function complain(error) {
  if (error?.name === "AbortError") return;
  trouble.hidden = !error;
  trouble.querySelector("p").textContent = error?.message ?? "";
}

/** A handler whose failure is shown in words. */
export const guarded =
  (act) =>
  async (...given) => {
    try {
      await act(...given);
    } catch (error) {
      complain(error);
    }
  };

/** A handler that never runs twice at once. Calls made meanwhile become one more run. */
export function latest(act) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await guarded(act)();
    }
    running = false;
  };
}

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A copy of a template, with its controls by `name` and its parts by `data-part`. */
export function stamp(id) {
  const nodes = [...document.getElementById(id).content.cloneNode(true).children];
  const by = (attribute) =>
    Object.fromEntries(
      nodes.flatMap((node) => [node, ...node.querySelectorAll("*")]).map((own) => [own.getAttribute(attribute), own]),
    );
  return { nodes, controls: by("name"), parts: by("data-part") };
}

export function show(image, picture) {
  const former = image.src;
  image.src = URL.createObjectURL(picture);
  URL.revokeObjectURL(former);
}

export function save(picture, name) {
  const link = element("a", { href: URL.createObjectURL(picture), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** A picture to choose, in a group of which one is chosen. */
export function tile(group, caption, choose) {
  const image = element("img", { alt: "" });
  const radio = element("input", { type: "radio", name: group, onchange: choose });
  return { image, radio, node: element("label", { className: "tile" }, image, element("bdi", {}, caption), radio) };
}

export function onFile(input, take) {
  input.onchange = () => {
    const [file] = input.files;
    input.value = ""; // So that the same file can be chosen again.
    if (file) take(file);
  };
}

export const anySeed = () => 1 + Math.floor(Math.random() * 99_999);
