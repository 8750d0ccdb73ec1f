// Building the page. Text reaches it only as text nodes, so nothing that a client chose can become markup.

export const byId = (id) => document.getElementById(id);

/** `tag` may carry classes, as in "span.badge.good". Children that are null, false or empty are left out. */
export function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes.filter(Boolean));
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

/** Shows controls and invisible characters by their number, so that one name cannot pose as another. */
export const visible = (text) =>
  String(text).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (mark) => `\\u{${mark.codePointAt(0).toString(16)}}`);

export const code = (text) => element("code", visible(text));
export const prose = (text) => element("span.text", visible(text));
export const badge = (text, tone = "") => element(`span.badge.${tone}`, text);
export const aside = (...children) => element("div.quiet", ...children);
export const count = (number) => number.toLocaleString("en");
export const row = (...cells) => element("tr", cells.map((cell) => (cell.tagName === "TD" ? cell : element("td", cell))));

export function button(text, action) {
  const node = element("button", text);
  node.addEventListener("click", action);
  return node;
}

const shown = new WeakMap();

/** Rebuilds a node only when its data has changed, so that a selection or the focus survives polling. */
export function fill(node, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(node) !== key) {
    shown.set(node, key);
    node.replaceChildren(...build(data));
  }
}

export async function ask(route, options = {}) {
  const answer = await fetch(`/console/${route}`, { signal: AbortSignal.timeout(20000), ...options });
  if (answer.status === 400) throw new Error((await answer.json()).errors.join("\n"));
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}
