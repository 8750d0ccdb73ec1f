// Asking the gateway: about a recorded refusal, or about what the form shows.

import { clientGrants, clientView, describe, explanation, failure, recorded, showAnswer, whoCan } from "./answers.js";
import { ask, byId } from "./dom.js";

const CERTIFICATE = ["commonName", "subjectAltNames", "fingerprint"];
const IDENTITY = ["clientID", "user", ...CERTIFICATE, "address", "protocol", "listener", "virtualHost", "origin", "groups", "claims"];
const MESSAGE = ["content", "contentType", "properties"];

const form = byId("explain");
const fields = form.elements;
const more = form.querySelector("details");

const QUESTIONS = {
  explain: { request: () => ({ ...action(), ...read([...IDENTITY, ...MESSAGE]) }), build: explanation },
  "who-can": { request: action, build: whoCan },
  "what-can": { request: () => ({ action: "Connect", ...read(IDENTITY) }), build: clientGrants },
  client: { request: () => ({ action: "Connect", ...read(["clientID", "user", "commonName"]) }), build: clientView },
};

let latest = 0; // an answer is shown only if nothing has been asked or changed since its question

form.addEventListener("submit", (event) => {
  event.preventDefault();
  submit(event.submitter?.value ?? "explain");
});
form.addEventListener("input", forget);
more.firstElementChild.addEventListener("click", forget);
fields.request.addEventListener("change", () => (fields.destination.disabled = fields.request.value === "Connect"));

function forget() {
  showAnswer([]);
  return ++latest;
}

function setIdentity(client) {
  forget();
  const claims = Object.keys(client.claims).length ? JSON.stringify(client.claims) : "";
  const lists = { groups: client.groups.join("\n"), subjectAltNames: client.subjectAltNames?.join("\n") };
  const values = { ...client, clientID: client.id, ...lists, claims };
  for (const name of [...IDENTITY, ...MESSAGE]) fields[name].value = values[name] ?? "";
  more.open = true;
}

export function takeIdentity(client) {
  setIdentity(client);
  (fields.destination.disabled ? fields.request : fields.destination).focus();
}

export function askAbout(client, question) {
  setIdentity(client);
  submit(question);
}

/** The row alone gives the verdict, so there is one even if the gateway no longer has the record. */
export async function explainRefusal(refusal) {
  const turn = forget();
  const { sequence, started } = refusal;
  const account = await ask(`refusal?${new URLSearchParams({ sequence, started })}`, { seconds: 4 }).catch((error) => ({ error }));
  if (turn === latest) showAnswer(recorded(refusal, account));
}

async function submit(question) {
  const turn = forget();
  let nodes;
  try {
    const body = QUESTIONS[question].request();
    nodes = [describe(question, body), ...QUESTIONS[question].build(await ask(question, { body }))];
  } catch (error) {
    nodes = failure(error);
  }
  if (turn === latest) showAnswer(nodes);
}

function action() {
  const [action, space] = fields.request.value.split(" ");
  return space ? { action, [space]: fields.destination.value, ...read(space === "topic" ? ["exchange"] : []) } : { action };
}

/** A field that cannot be seen has no say. */
function read(names) {
  const given = names.filter((name) => fields[name].value && (more.open || !more.contains(fields[name])));
  return Object.fromEntries(given.map((name) => [name, parse(name, fields[name].value)]));
}

function parse(name, text) {
  if (name === "groups" || name === "subjectAltNames") return text.split("\n").filter(Boolean);
  if (name !== "claims" && name !== "properties") return text;
  try {
    return JSON.parse(text.trim() || "{}");
  } catch (error) {
    throw new Error(`${name}: ${error.message}`);
  }
}
