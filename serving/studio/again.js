// The command and the curl call that make a picture again, quoted for a POSIX shell.

import { element, guarded, save, stamp } from "./page.js";
import { endpoint, given, key } from "./server.js";

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const line = (...words) => words.map(quoted).join(" ");
const path = (name) => (/^[-~]/.test(name) ? `./${name}` : name);

function command(model, action, version, fields) {
  const words = given(fields).map(([name, value]) =>
    name === "photo" ? path(value.name) : `--${name}=${value instanceof File ? path(value.name) : value}`,
  );
  return line(
    "inkmill",
    action,
    model.registered ? `${model.registered}/${version}` : path(model.name),
    ...words,
    "--out=drawn",
  );
}

function curl(model, action, fields) {
  const words = given(fields).flatMap(([name, value]) => {
    // With -F, curl would read a file for text that begins with @ or <, and would split a name at ; and ,.
    if (!(value instanceof File)) return [/^[\w.,-]+$/.test(value) ? "-F" : "--form-string", `${name}=${value}`];
    const file = path(value.name);
    return ["-F", `${name}=@${/^[\w./-]+$/.test(file) ? file : `"${file.replace(/["\\]/g, "\\$&")}"`}`];
  });
  const address = new URL(endpoint(model, action), document.baseURI).href;
  const secret = key.get() ? ' -H "Authorization: Bearer $INKMILL_API_KEY"' : "";
  return `${line("curl", "--fail", "--globoff", ...words, "-o", "again.png", address)}${secret}`;
}

/** Fills `section`, and gives the function that updates it. `ours` are the files that the user does not have yet. */
export function again(section, model, action) {
  const { nodes, parts } = stamp("again");
  section.append(...nodes);
  for (const code of [parts.command, parts.curl]) {
    code.nextElementSibling.hidden = !navigator.clipboard; // Browsers keep it from pages without HTTPS.
    code.nextElementSibling.onclick = guarded(() => navigator.clipboard.writeText(code.textContent));
  }
  return (version, fields, ours) => {
    parts.command.textContent = command(model, action, version, fields);
    parts.curl.textContent = curl(model, action, fields);
    const buttons = ours.map((file) =>
      element("button", { type: "button", onclick: () => save(file, file.name) }, `Save ${file.name}`),
    );
    parts.files.replaceChildren(`Drawn by version ${version}.`, ...buttons);
  };
}
