// What is going on: totals, refusals and connected clients.

import { aside, ask, badge, button, byId, code, count, element, facts, fill, fillRows, prose, requestOf, row, searchText } from "./dom.js";
import { askAbout, explainRefusal, takeIdentity } from "./questions.js";

const MOST_REFUSALS = 200;
const MOST_GROUPS = 20;
const LONGEST_NAME = 80;
const TONES = { denied: "bad", failed: "bad", filtered: "warn", discarded: "warn" };

let previous = null;
let latestSearch = 0;

export function showTotals({ connections, published, delivered }) {
  const both = (outcome) => published[outcome] + delivered[outcome];
  const totals = {
    "Messages published": published.forwarded,
    Delivered: delivered.forwarded,
    "Messages denied": both("denied"),
    Filtered: both("filtered"),
    Discarded: both("discarded"),
    Failed: both("failed"),
  };
  const now = performance.now() / 1000;
  const tiles = Object.entries(totals).map(([name, total]) => {
    const rate = previous ? Math.round((total - previous.totals[name]) / (now - previous.now)) : 0;
    return [name, total, rate > 0 ? `${count(rate)}/s` : ""];
  });
  previous = { totals, now };
  fill(byId("totals"), [["Clients", connections, ""], ...tiles], (data) =>
    data.map(([name, total, rate]) => element("div", element("dt", name), element("dd", count(total), element("small", rate)))),
  );
}

export function addRefusals(refusals, suppressed, started) {
  const table = byId("refusals");
  for (const refusal of refusals) {
    table.prepend(refusalRow({ ...refusal, started }));
    Object.assign(table.rows[0].dataset, { address: refusal.address, client: JSON.stringify([refusal.address, refusal.user, refusal.client]) });
  }
  const ranked = inTurns(inTurns([...table.rows], "client"), "address");
  for (const old of ranked.slice(MOST_REFUSALS)) if (!old.contains(document.activeElement)) old.remove();
  byId("refusals-note").hidden = table.rows.length > 0;
  byId("suppressed").textContent = suppressed ? `the log's rate limit has left out ${count(suppressed)}` : "";
}

/** The first row of each sharer, then the second of each, and so on. The gateway shares its own room in the same way. */
function inTurns(rows, sharer) {
  const taken = new Map();
  const turnOf = (key) => taken.set(key, (taken.get(key) ?? 0) + 1).get(key);
  const turns = new Map(rows.map((each) => [each, turnOf(each.dataset[sharer])]));
  return rows.toSorted((a, b) => turns.get(a) - turns.get(b));
}

export function markRestart() {
  for (const old of byId("refusals").querySelectorAll("tr:not(.earlier)")) {
    old.classList.add("earlier");
    old.cells[3].prepend(badge("before the restart"));
  }
}

function refusalRow(refusal) {
  const { client, user, action, outcome, event, sequence } = refusal;
  const time = new Date(refusal.time * 1000).toLocaleTimeString("en-GB");
  const name = `Explain refusal ${sequence} at ${time}: ${action} by ${(client || user || "no ID").slice(0, LONGEST_NAME)}`;
  return row(
    element("time.quiet", time),
    element("div.clamped", client ? code(client) : aside("no ID"), user && user !== client && aside("user ", prose(user))),
    element("div.clamped", requestOf(refusal)),
    [event === "audited" ? badge("audited") : badge(outcome, TONES[outcome]), prose(refusal.reason)],
    button("Explain", name, () => explainRefusal({ ...refusal, time })),
  );
}

export async function showClients() {
  const search = searchText(byId("client-search"));
  const turn = ++latestSearch;
  const { clients, matching } = await ask(`clients?${new URLSearchParams({ search })}`);
  if (turn !== latestSearch) return;
  const named = new Map();
  for (const client of clients) {
    const plain = `${client.id || client.user || "a client with no ID"} over ${client.protocol}`;
    let name = plain;
    for (let number = 2; named.has(name); number++) name = `${plain} (${number})`;
    named.set(name, { ...client, name });
  }
  fillRows(byId("clients"), named, clientRow);
  const none = search ? "No client matches." : "No client is connected.";
  const cut = `The first ${clients.length} of ${count(matching)}. Search to find the others.`;
  byId("clients-note").textContent = !clients.length ? none : matching > clients.length ? cut : "";
}

function clientRow(client) {
  const groups = client.groups.slice(0, MOST_GROUPS).join(", ") + (client.groups.length > MOST_GROUPS ? ", …" : "");
  const identity = {
    user: client.user,
    name: client.commonName,
    "other names": client.subjectAltNames.join(", "),
    groups,
    "virtual host": client.virtualHost,
    fingerprint: client.fingerprint,
  };
  const known = Object.entries(identity).filter(([, value]) => value);
  const more = client.subscriptionCount - client.subscriptions.length;
  return row(
    element("div.clamped", client.id ? code(client.id) : aside("no ID")),
    known.length ? facts(known) : aside("anonymous"),
    [badge(client.protocol), prose(client.address)],
    [
      ...client.subscriptions.map(({ destination, rules }) =>
        element("div", code(destination), rules.map((rule) => aside(code(rule)))),
      ),
      more > 0 && aside(`and ${count(more)} more`),
    ],
    [
      button("Explain as", `Explain as ${client.name}`, () => takeIdentity(client)),
      button("What it can do", `What it can do: ${client.name}`, () => askAbout(client, "what-can")),
      button("Its messages", `Its messages: ${client.name}`, () => askAbout(client, "client")),
    ],
  );
}
