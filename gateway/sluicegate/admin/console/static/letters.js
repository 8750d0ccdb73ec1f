// The dead letters that are kept. Only the command line shows their content, replays them or drops them.

import { aside, ask, badge, byId, code, count, element, fillRows, prose, row } from "./dom.js";

export async function showLetters() {
  if (byId("letters-section").hidden) return;
  try {
    const { letters, total } = await ask("dead-letters");
    fillRows(byId("letters"), new Map(letters.map((letter) => [letter.id, letter])), letterRow);
    const kept = total > letters.length ? `The newest ${letters.length} of ${count(total)}.` : `${count(total)} kept.`;
    byId("letters-note").textContent = total ? `${kept} Use sluicegate dead-letters to show, replay or drop them.` : "None is kept.";
  } catch (error) {
    byId("letters-note").textContent = `They cannot be listed: ${error.message}`;
  }
}

function letterRow({ id, time, stage, destination, filter, reason, client }) {
  return row(
    [code(id), aside(new Date(time).toLocaleString("en-GB"))],
    element("div.clamped", client ? code(client) : aside("no ID")),
    element("div.clamped", `${stage} `, code(destination)),
    [filter && badge(filter, "warn"), prose(reason)],
  );
}
