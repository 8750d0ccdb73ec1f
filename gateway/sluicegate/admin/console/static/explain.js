// The explain form, and the walk that it gets back.

import { aside, ask, badge, byId, element, prose } from "./dom.js";

const MOST_STEPS = 200;
const TEXT_FIELDS = ["clientID", "user", "commonName", "address", "protocol", "listener", "virtualHost", "origin"];
const TONES = {
  good: /^(allowed|matched|passed)$/i,
  bad: /^(denied|failed|refused)$/i,
  warn: /^(filtered|rejected)$/i,
};

const form = byId("explain");
const fields = form.elements;

form.addEventListener("submit", (event) => {
  event.preventDefault();
  submit();
});
fields.request.addEventListener("change", fitDestination);

export function takeIdentity(client) {
  for (const name of TEXT_FIELDS) fields[name].value = client[name === "clientID" ? "id" : name] ?? "";
  fields.groups.value = (client.groups ?? []).join("\n");
  fields.claims.value = "";
  form.scrollIntoView({ block: "nearest" });
  fields.destination.focus();
}

export function explain(action, destination, client) {
  takeIdentity(client);
  fields.request.value = [...fields.request.options].find((option) => option.value.startsWith(action)).value;
  fields.destination.value = destination;
  fitDestination();
  form.requestSubmit();
}

function fitDestination() {
  fields.destination.disabled = fields.request.value === "Connect";
}

function request() {
  const [action, space] = fields.request.value.split(" ");
  const asked = { action };
  if (space) asked[space] = fields.destination.value;
  if (space === "topic" && fields.exchange.value) asked.exchange = fields.exchange.value;
  for (const name of [...TEXT_FIELDS, "content", "contentType"]) {
    if (fields[name].value) asked[name] = fields[name].value;
  }
  if (fields.groups.value) asked.groups = fields.groups.value.split("\n").filter(Boolean);
  for (const name of ["claims", "properties"]) {
    try {
      if (fields[name].value.trim()) asked[name] = JSON.parse(fields[name].value);
    } catch (error) {
      throw new Error(`${name}: ${error.message}`);
    }
  }
  return asked;
}

async function submit() {
  let nodes;
  try {
    const body = JSON.stringify(request());
    nodes = explanation(await ask("explain", { method: "POST", headers: { "Content-Type": "application/json" }, body }));
  } catch (error) {
    const lines = error.message.split("\n").map((line) => element("p", prose(line)));
    nodes = [element("div.verdict.bad", element("strong", "Cannot explain this"), lines)];
  }
  byId("explanation").replaceChildren(...nodes);
}

const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].test(word)) ?? "";

function explanation({ outcome, reason, steps }) {
  // A long walk is mostly policies that did not match; its end is what decides.
  const skipped = Math.max(0, steps.length - MOST_STEPS);
  const items = steps.slice(skipped).map((step) =>
    element(
      "li",
      element("small", step.phase),
      element("div", step.name && element("strong", prose(step.name), " "), badge(step.result, toneOf(step.result)), aside(prose(step.reason))),
    ),
  );
  return [
    element(`div.verdict.${toneOf(outcome)}`, element("strong", outcome), element("p", prose(reason ?? ""))),
    element("p.note", skipped > 0 && `${skipped} earlier steps are left out.`),
    element("ol", items),
  ];
}
