// The answers to questions: a verdict, with the walk that led to it or the grants that make it up.

import { aside, badge, byId, code, count, criteria, element, facts, prose, requestOf } from "./dom.js";

const MOST_STEPS = 200;
const SPACES = ["topic", "queue", "subscription"];
const TONES = {
  good: /^(allowed|matched|passed)$/i,
  bad: /^(denied|failed|refused)$/i,
  warn: /^(filtered|rejected|discarded)$/i,
};

const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].test(word)) ?? "";
const note = (text) => element("p.note", text);
const verdict = (tone, title, ...lines) =>
  element(`div.verdict.${tone}`, element("strong", title), lines.filter(Boolean).map((line) => element("p", prose(line))));

export function showAnswer(nodes) {
  const place = byId("explanation");
  place.replaceChildren(...nodes);
  if (!nodes.length) return;
  place.scrollIntoView({ block: "nearest" });
  place.firstChild.scrollIntoView({ block: "nearest" });
}

export const failure = (error) => [verdict("bad", "Cannot answer this", ...error.message.split("\n"))];

/** The question, so that an answer is never read as another's. */
export function describe(question, request) {
  const who = code(request.clientID || request.user || "a client with no ID");
  const what = requestOf({ ...request, destination: SPACES.map((space) => request[space] ?? "").join("") });
  const words = { explain: [...what, " by ", who], "who-can": ["Who can ", ...what], "what-can": ["What ", who, " can do"], client: ["The messages of ", who] };
  return element("p.asked", words[question]);
}

export const explanation = ({ outcome, reason, steps }) => [verdict(toneOf(outcome), outcome, reason), ...walk(steps)];

export function recorded(refusal, { error, reason = refusal.reason, steps, today, current }) {
  const { client, outcome, time, revision } = refusal;
  const title = refusal.event === "audited" ? `Audited: it passed, and would be ${outcome}` : outcome[0].toUpperCase() + outcome.slice(1);
  const nodes = [
    element("p.asked", `At ${time}, under revision ${revision}: `, requestOf(refusal), " by ", code(client || "a client with no ID")),
    verdict(toneOf(outcome), title, reason),
  ];
  if (error) return [...nodes, note(`There is no walk: ${error.message}.`)];
  if (today?.length) nodes.push(element("p.today.warn", prose(`Revision ${current}, in force now, differs: ${today.join("; ")}.`)));
  else if (today) nodes.push(note(`Revision ${current}, in force now, has the same rules for this request.`));
  return [...nodes, ...walk(steps)];
}

function walk(steps) {
  // A long walk is mostly policies that did not match; its end is what decides.
  const skipped = Math.max(0, steps.length - MOST_STEPS);
  const items = steps.slice(skipped).map((step) =>
    element(
      "li",
      element("small", step.phase),
      element("div", step.name && element("strong", prose(step.name), " "), badge(step.result, toneOf(step.result)), aside(prose(step.reason))),
    ),
  );
  return [note(skipped > 0 && `${skipped} earlier steps are left out.`), element("ol", items)];
}

export function whoCan(answer) {
  const { grants, partly, blocked } = answer;
  const kinds = (label, list = []) => list.map((clients) => aside(label, facts(criteria(clients))));
  const item = (grant) =>
    element(
      "li",
      element("strong", grant.policy, " "),
      partly.includes(grant) && badge("only part of the filter", "warn"),
      grant.undecided && badge("undecided", "warn"),
      facts(criteria(grant.clients)),
      kinds("and also", grant.also),
      kinds("unless", grant.unless),
      terms(grant),
    );
  const summary = grants.length ? verdict("good", "These clients can") : verdict("bad", "Nobody can");
  const blocks = blocked.length ? [element("li", kinds("Never, as they are blocked:", blocked))] : [];
  return [summary, ...listed(answer, [...grants.map(item), ...partly.map(item), ...blocks])];
}

export function clientGrants(answer) {
  const { connect, reason, grants } = answer;
  const item = (grant) => {
    const space = SPACES.find((key) => key in grant);
    const actions = grant.actions.map((action) => badge(action, "accent"));
    return element("li", actions, `${space} `, code(grant[space]), aside(`by policy ${grant.policy}`), terms(grant));
  };
  const title = !connect ? "It cannot connect" : grants.length ? "It can connect, and:" : "It can connect, and nothing more";
  return [verdict(connect ? "good" : "bad", title, reason), ...listed(answer, grants.map(item))];
}

export function clientView({ connected, identity, subscriptions, subscriptionCount, messages, waiting, refusals, lastLeft }) {
  if (!identity) return [verdict("bad", "Not connected", "This gateway remembers nothing of it.")];
  const item = (label, ...content) => element("li", element("small", label), element("div", ...content));
  const at = (time) => new Date(time).toLocaleString("en-GB");
  const outcomes = (counts) => Object.entries(counts).filter(([, number]) => number).map(([name, number]) => `${count(number)} ${name}`);
  const known = Object.entries(identity).filter(([name, value]) => name !== "id" && value.length);
  const shown = subscriptions.slice(0, MOST_STEPS);
  const more = subscriptionCount - shown.length;
  const refused = (each) =>
    item(
      each.stage === "deliver" ? "withheld" : "refused",
      badge(`${count(each.count)} ${each.outcome}`, toneOf(each.outcome)),
      prose(each.reason),
      aside(`last at ${at(each.time)}: `, requestOf(each)),
    );
  return [
    verdict(connected ? "good" : "bad", connected ? "Connected" : "Not connected", lastLeft && `It last left at ${at(lastLeft.time)}: ${lastLeft.reason}`),
    element(
      "ol",
      Object.entries(messages).map(([stage, counts]) => item(stage, outcomes(counts).join(", ") || "none")),
      connected && item("waiting", `${count(waiting.messages)}, of ${count(waiting.bytes)} bytes`),
      refusals.toReversed().map(refused),
      item("identity", facts(known)),
      shown.map(({ destination, rules }) => item("subscription", code(destination), rules.map((rule) => aside(code(rule))))),
    ),
    note(more > 0 && `${count(more)} more subscriptions are left out.`),
  ];
}

function terms({ exchange, within, except, filters }) {
  const given = { exchange, within, except: except?.join(", "), filters: filters.join(", ") };
  return facts(Object.entries(given).filter(([, value]) => value));
}

const listed = ({ audit, leftOut }, items) => [
  note(audit && "This is what the policies say. In Audit mode, what they do not grant passes too."),
  element("ol.grants", items),
  note(leftOut > 0 && `${count(leftOut)} more are left out. The command line lists them all.`),
];
