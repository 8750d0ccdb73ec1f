// What is going on: totals, refusals and connected clients.

import { aside, ask, badge, button, byId, code, count, element, fill, prose, row } from "./dom.js";
import { explain, takeIdentity } from "./explain.js";

const MOST_REFUSALS = 200;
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

export function addRefusals(refusals, suppressed) {
  const table = byId("refusals");
  for (const refusal of refusals) table.prepend(refusalRow(refusal));
  while (table.rows.length > MOST_REFUSALS) table.lastChild.remove();
  byId("refusals-note").hidden = table.rows.length > 0;
  byId("suppressed").textContent = suppressed ? `the log's rate limit has left out ${count(suppressed)}` : "";
}

function refusalRow(refusal) {
  const { client, user, address, protocol, action, destination, outcome, event } = refusal;
  return row(
    element("time.quiet", new Date(refusal.time * 1000).toLocaleTimeString("en-GB")),
    [client ? code(client) : aside("no ID"), user && user !== client && aside("user ", prose(user))],
    [`${action} `, code(destination)],
    [event === "audited" ? badge("audited") : badge(outcome, TONES[outcome]), prose(refusal.reason)],
    button("Explain", () => explain(action, destination, { id: client, user, address, protocol })),
  );
}

export async function showClients() {
  const search = byId("client-search").value;
  const turn = ++latestSearch;
  const { clients, matching } = await ask(`clients?${new URLSearchParams({ search })}`);
  if (turn !== latestSearch) return;
  fill(byId("clients"), clients, () => clients.map(clientRow));
  const none = search ? "No client matches." : "No client is connected.";
  const cut = `The first ${clients.length} of ${count(matching)}. Search to find the others.`;
  byId("clients-note").textContent = !clients.length ? none : matching > clients.length ? cut : "";
}

function clientRow(client) {
  const facts = { user: client.user, name: client.commonName, groups: client.groups.join(", ") };
  const known = Object.entries(facts).filter(([, value]) => value);
  const more = client.subscriptionCount - client.subscriptions.length;
  return row(
    client.id ? code(client.id) : aside("no ID"),
    known.length ? known.map(([name, value]) => element("div", element("small", `${name} `), prose(value))) : aside("anonymous"),
    [badge(client.protocol), client.address],
    [
      ...client.subscriptions.map(({ destination, rules }) =>
        element("div", code(destination), rules.map((rule) => aside(code(rule)))),
      ),
      more > 0 && aside(`and ${count(more)} more`),
    ],
    button("Explain as", () => takeIdentity(client)),
  );
}
