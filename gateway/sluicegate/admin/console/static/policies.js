// The configuration in force: policies in order with their hits, and filters with their decisions.

import { aside, badge, byId, code, count, criteria, element, facts, prose, row, searchText } from "./dom.js";

const MOST_ROWS = 200;
const SPACES = ["topic", "queue", "subscription"];

let configuration = null;
let activity = null;
let hitCells = new Map(); // by the policy's position
let filterCells = new Map(); // by name

byId("policy-search").addEventListener("input", listPolicies);

export function showConfiguration(latest) {
  configuration = latest;
  const { blockedClients, connectionPolicies, filters } = configuration;
  const names = connectionPolicies.map((policy) => policy.name).join(", ") || "none, so nobody may connect";
  const blocked = blockedClients ? ` · blockedClients: ${count(blockedClients)}` : "";
  byId("admission").textContent = `Connection policies: ${names}${blocked}`;
  listBlocks();
  listPolicies();

  filterCells = new Map(filters.map(({ name }) => [name, [0, 1, 2].map(() => element("td.number"))]));
  byId("filters-section").hidden = !filters.length;
  byId("filters").replaceChildren(
    ...filters.map(({ name, type, query }) =>
      row([element("strong", name), " ", badge(type), element("code.query", query)], ...filterCells.get(name)),
    ),
  );
}

export function showCounts(latest) {
  activity = latest;
  if (activity?.revision !== configuration.revision) return;
  const most = activity.hits.reduce((a, b) => Math.max(a, b), 1);
  for (const [position, cell] of hitCells) {
    cell.firstChild.textContent = count(activity.hits[position]);
    cell.lastChild.style.setProperty("--share", `${(100 * activity.hits[position]) / most}%`);
  }
  for (const [name, cells] of filterCells) {
    const { passed, rejected, failed } = activity.filters[name];
    [passed, rejected, failed].forEach((number, column) => (cells[column].textContent = count(number)));
  }
}

function listBlocks() {
  byId("blocks-section").hidden = !configuration.blocks.length;
  byId("blocks").replaceChildren(
    ...configuration.blocks.map(({ name, spec }) =>
      row(element("strong", name), facts(criteria(spec.clients)), prose(spec.reason), spec.until ?? aside("it is deleted")),
    ),
  );
}

function listPolicies() {
  if (!configuration) return;
  const search = searchText(byId("policy-search")).toLowerCase();
  const matching = [...configuration.policies.entries()].filter(([, policy]) => !search || textOf(policy).includes(search));
  const listed = matching.slice(0, MOST_ROWS);
  hitCells = new Map(listed.map(([position]) => [position, element("td.number", element("div"), element("div.bar"))]));
  byId("policies").replaceChildren(...listed.map(([position, policy]) => policyRow(position, policy)));
  const none = search ? "No policy matches." : "There is no messaging policy, so everything is denied.";
  const cut = `The first ${MOST_ROWS} of ${count(matching.length)}. Search to find the others.`;
  byId("policies-note").textContent = !matching.length ? none : matching.length > MOST_ROWS ? cut : "";
  showCounts(activity);
}

/** The words of a policy's row, from which it is both built and searched. */
function describe({ name, spec }) {
  const space = SPACES.find((key) => key in spec || `${key}s` in spec);
  const { rateLimit } = spec;
  const terms = [
    spec.exchange && `on exchange ${spec.exchange}`,
    spec.exceptExchanges?.length && `not on ${spec.exceptExchanges.join(", ")}`,
    spec.except?.length && `except ${spec.except.join(", ")}`,
    spec.contentTypes?.length && `only ${spec.contentTypes.join(", ")}`,
    spec.filters?.length && `filters ${spec.filters.join(", ")}`,
    rateLimit && `${rateLimit.messages} per ${rateLimit.per ?? "1s"}`,
    spec.maxMessages && `at most ${spec.maxMessages} waiting`,
    spec.maxMessagesTimeToLive && `expires within ${spec.maxMessagesTimeToLive}`,
  ].filter(Boolean);
  const kind = space === "topic" ? "" : `${space} `;
  return { name, actions: spec.actions, kind, destination: spec[space] ?? spec[`${space}s`].join(", "), terms: terms.join(" · "), clients: criteria(spec.clients) };
}

function textOf(policy) {
  const { name, actions, kind, destination, terms, clients } = describe(policy);
  const lines = [name, `${actions.join(" ")} ${kind}${destination}`, terms, ...clients.map((each) => each.join(" "))];
  return lines.join("\n").toLowerCase();
}

function policyRow(position, policy) {
  const { name, actions, kind, destination, terms, clients } = describe(policy);
  return row(
    element("td.number.quiet", position + 1),
    element("strong", name),
    [...actions.map((action) => badge(action, "accent")), kind, code(destination), aside(prose(terms))],
    facts(clients),
    hitCells.get(position),
  );
}
