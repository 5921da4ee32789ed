// A table of consumer lag, for operators: how many messages of the event log each consumer has yet to
// process.

import { query } from "../store/queries.js";
import { h } from "../ui/dom.js";
import { badge, table } from "../ui/layout.js";
import { emptyMessage, whenLoaded } from "../ui/states.js";
import { SECOND } from "../ui/time.js";
import { formatNumber } from "../ui/units.js";

const LAGS_QUERY = "query ConsumerLags { consumerLags { consumer topic waiting overdue } }";

export function lagTable() {
  return whenLoaded(query(LAGS_QUERY, {}, { refreshMs: 5 * SECOND }), ({ consumerLags }) => {
    if (consumerLags.length === 0) return emptyMessage("No worker has consumed a message yet.");
    const rows = consumerLags.map(({ consumer, topic, waiting, overdue }) => [
      consumer,
      topic,
      formatNumber(waiting),
      overdue > 0 ? badge(formatNumber(overdue), "severe") : "0",
    ]);
    return h("div", { class: "compact" }, table(["Consumer", "Topic", "Waiting", "Over 1 min"], rows));
  });
}
