// The operations page, which shows stations, consumer lag and the most frequent GraphQL operations. Only
// operators (users with the `admin` scope) can see it.

import { lagTable } from "../components/lag-table.js";
import { signInPrompt } from "../components/sign-in-prompt.js";
import { stationTable } from "../components/station-table.js";
import { topOperationsCard } from "../components/trends.js";
import { card, columns, page } from "../ui/layout.js";
import { emptyMessage } from "../ui/states.js";

const OPERATORS_ONLY_MESSAGE = "This page is for operators, whose token has the scope “admin”.";

export function operationsPage(app) {
  return page("Operations", "Stations, workers and traffic.", content(app));
}

function content(app) {
  if (!app.isOperator)
    return app.me ? emptyMessage(OPERATORS_ONLY_MESSAGE) : signInPrompt(OPERATORS_ONLY_MESSAGE, app);
  return [
    card("Stations", stationTable(app)),
    columns(card("Consumer lag", lagTable(app)), topOperationsCard(app)),
  ];
}
