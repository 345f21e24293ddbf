// What is shown until the first reading has arrived.

import { h } from "../lib/dom.js";
import { refusalTable } from "./refusals.js";
import { card, notice } from "./widgets.js";

const PYTHON = `import asyncio, os, nats

async def main():
    async with await nats.connect(os.environ["NATS_URL"]) as client:
        await client.jetstream().publish("readings.plant1.pump.temperature", b"61.2")

asyncio.run(main())`;

export function welcome({ refusals }) {
  const way = (title, code) => h("div", h("p.muted", title), h("pre", code));
  return h(
    "section.card.stack.welcome",
    h("h1", "Waiting for a first reading"),
    refusals.length > 0 && [notice("Input has arrived, but it was refused."), card("Refused input", refusalTable(refusals))],
    h(
      "p",
      "Publish a value with any NATS client. The subject names the room and the event type, and nothing needs registering. Set ",
      h("code", "NATS_URL"),
      " to the server's address, which ",
      h("code", "collective up"),
      " prints as it starts. With Compose or Helm, connect as the user ",
      h("code", "publisher"),
      ".",
    ),
    way("With the nats command", "nats --server $NATS_URL request readings.plant1.pump.temperature 61.2"),
    way("From Python", PYTHON),
    way("From a CSV, JSON Lines or Parquet file", "collective publish --nats $NATS_URL pump.csv --room plant1/pump"),
    way("Or a simulated fleet that develops faults", "collective simulate --nats $NATS_URL"),
  );
}
