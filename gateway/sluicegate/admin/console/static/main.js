// Polling the gateway, and the header.

import { ask, badge, byId, fill } from "./dom.js";
import { showLetters } from "./letters.js";
import { showConfiguration, showCounts } from "./policies.js";
import { addRefusals, markRestart, showClients, showTotals } from "./traffic.js";

const ACTIVITY_MS = 1000;
const PATIENCE = { seconds: 3 };
const CLIENTS_MS = 3000;
const LETTERS_MS = 5000;
const TYPING_MS = 250;

let configuration = null;
let started = null; // tells one run of the gateway from the next, which numbers its refusals afresh
let lastRefusal = 0;

async function refresh() {
  const activity = await ask(`activity?after=${lastRefusal}`, PATIENCE);
  if (activity.revision !== configuration?.revision || activity.started !== started) {
    configuration = await ask("configuration");
    showHeader();
    showConfiguration(configuration);
    byId("letters-section").hidden = !configuration.makesLetters;
    attempt(showLetters);
  }
  if (started !== null && activity.started !== started) {
    lastRefusal = 0;
    markRestart();
  } else if (!byId("pause").checked) {
    addRefusals(activity.refusals, activity.suppressed, activity.started);
    lastRefusal = activity.refusals.at(-1)?.sequence ?? lastRefusal;
  }
  started = activity.started;
  showTotals(activity);
  showCounts(activity);
  const troubles = [
    activity.reloadError && `The last edit is invalid, so revision ${activity.revision} still holds.\n${activity.reloadError}`,
    activity.listenerError,
    activity.stalled && "The access log cannot be written, so traffic is stopped.",
    ...configuration.missing,
  ].filter(Boolean);
  fill(byId("trouble"), troubles, () => [troubles.join("\n")]);
  byId("trouble").hidden = !troubles.length;
  showState(...(activity.ready ? ["live", "good"] : ["not ready", "warn"]));
}

function showHeader() {
  const { endpoint, mode, revision, listeners, version } = configuration;
  const ports = listeners.map(({ protocol, port }) => `${protocol} :${port}`);
  document.title = `${endpoint} · Sluicegate`;
  byId("endpoint").textContent = endpoint;
  byId("mode").replaceChildren(badge(mode, mode === "Audit" ? "warn" : "accent"));
  byId("facts").textContent = [`revision ${revision}`, ...ports, `version ${version}`].join(" · ");
}

function showState(text, tone) {
  fill(byId("state"), text, () => [badge(text, tone)]);
  document.body.classList.toggle("stale", tone === "bad");
}

async function attempt(step) {
  try {
    await step();
  } catch (error) {
    if (step === refresh) showState("no answer from the gateway", "bad");
    console.warn(error);
  }
}

async function repeat(step, pause) {
  if (!document.hidden) await attempt(step);
  setTimeout(repeat, pause, step, pause);
}

let typing;
byId("client-search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(attempt, TYPING_MS, showClients);
});
repeat(refresh, ACTIVITY_MS);
repeat(showClients, CLIENTS_MS);
repeat(showLetters, LETTERS_MS);
