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

/** What someone typed or pasted to search for, with the characters that `visible` numbered put back. */
export const searchText = (input) =>
  input.value.trim().replace(/\\u\{([0-9a-f]{1,5})\}/gi, (_, number) => String.fromCodePoint(parseInt(number, 16)));

export const code = (text) => element("code", visible(text));
export const prose = (text) => element("span.text", visible(text));
export const badge = (text, tone = "") => element(`span.badge.${tone}`, text);
export const aside = (...children) => element("div.quiet", ...children);
export const facts = (pairs) => pairs.map(([name, value]) => element("div", element("small", `${name} `), code(value)));
export const criteria = (clients) =>
  Object.entries(clients).map(([name, wanted]) => [name, Array.isArray(wanted) ? wanted.join(", ") : JSON.stringify(wanted)]);
export const count = (number) => number.toLocaleString("en");
/** A withheld delivery has the action of its subscription, and is not to be taken for a refused one. */
export const requestOf = ({ action, stage, destination, exchange, virtualHost }) => [
  stage === "deliver" ? "Delivery of " : `${action} `,
  code(destination),
  ...(exchange ? [" on exchange ", code(exchange)] : []),
  ...(virtualHost && virtualHost !== "/" ? [" in virtual host ", code(virtualHost)] : []),
];
export const row = (...cells) => element("tr", cells.map((cell) => (cell.tagName === "TD" ? cell : element("td", cell))));

/** `name` is for a screen reader, to which the text alone would not say which row the button is in. */
export function button(text, name, action) {
  const node = element("button", text);
  node.setAttribute("aria-label", visible(name));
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

/** Keeps the rows whose data is unchanged, and the focus in a row that is rebuilt. `items` is a Map, by row. */
export function fillRows(table, items, build) {
  const rows = new Map([...table.rows].map((node) => [node.dataset.key, node]));
  const focused = table.contains(document.activeElement) ? document.activeElement : null;
  const focusedRow = focused?.closest("tr");
  const place = focusedRow && [...focusedRow.querySelectorAll("button")].indexOf(focused);
  for (const [key, node] of rows) if (!items.has(key)) node.remove();
  let next = table.firstChild;
  for (const [key, item] of items) {
    const node = rows.get(key) ?? element("tr");
    node.dataset.key = key;
    fill(node, item, () => [...build(item).children]);
    if (node === next) next = next.nextSibling;
    else table.insertBefore(node, next);
  }
  if (focused && document.activeElement !== focused) {
    const heir = focusedRow.isConnected ? focusedRow.querySelectorAll("button")[place] : table.closest("section");
    heir.focus({ preventScroll: true });
  }
}

export async function ask(route, { seconds = 20, body } = {}) {
  const sending = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const answer = await fetch(`/console/${route}`, { signal: AbortSignal.timeout(1000 * seconds), ...sending }).catch(() => {
    throw new Error("no answer from the gateway");
  });
  if (answer.status === 400) throw new Error((await answer.json()).errors.join("\n"));
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}
