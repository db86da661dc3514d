// Talking to the server. Addresses are relative, so the studio also works below a proxy's prefix.

const RETRIES = 3;

export class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const key = {
  get: () => sessionStorage.getItem("key"),
  set: (value) => sessionStorage.setItem("key", value),
};

export async function ask(path, options = {}) {
  const headers = key.get() ? { Authorization: `Bearer ${key.get()}` } : {};
  for (let attempt = 0; ; attempt++) {
    const reply = await fetch(path, { ...options, headers }).catch((error) => {
      throw error.name === "AbortError" ? error : new Refused("The server does not answer. Check that it is running.");
    });
    if (reply.ok) return reply;
    if (![429, 503].includes(reply.status) || attempt === RETRIES) {
      const problem = await reply.json().catch(() => ({}));
      throw new Refused(problem.error ?? `The server answered ${reply.status}.`, reply.status);
    }
    await new Promise((resume) => setTimeout(resume, 1000 * (Number(reply.headers.get("Retry-After")) || 1)));
  }
}

export const endpoint = (model, action) => `v1/models/${encodeURIComponent(model.name)}/${action}`;

/** The fields that have a value, as pairs. */
export const given = (fields) => Object.entries(fields).filter(([, value]) => (value ?? "") !== "");

function post(model, action, fields, signal) {
  const body = new FormData();
  for (const [name, value] of given(fields)) body.append(name, value);
  return ask(endpoint(model, action), { method: "POST", body, signal });
}

const versionOf = (reply) => reply.headers.get("X-Inkmill-Model-Version");

export async function draw(model, action, fields, signal) {
  const reply = await post(model, action, fields, signal);
  return { picture: await reply.blob(), version: versionOf(reply) };
}

/** Yields `{step, steps, picture, version}`. Only some steps have a picture. */
export async function* refine(model, fields, signal) {
  const reply = await post(model, "refine", fields, signal);
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { value, done } = await reader.read();
    if (done) throw new Refused("The server broke off while refining. Try again.");
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const { error, step, steps, picture } of lines.map((line) => JSON.parse(line))) {
      if (error) throw new Refused(error);
      const bytes =
        picture && Uint8Array.from(atob(picture.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
      yield { step, steps, picture: bytes && new Blob([bytes], { type: "image/png" }), version: versionOf(reply) };
      if (step === steps) return;
    }
  }
}
