// The operations page, which shows stations, consumer lag and the most frequent GraphQL operations. Only
// operators (users with the `admin` scope) can see it.

import { lagTable } from "../components/lag-table.js";
import { signInPrompt } from "../components/sign-in.js";
import { stationTable } from "../components/station-table.js";
import { topOperationsCard } from "../components/trends.js";
import { href } from "../store/route.js";
import { me, state } from "../store/state.js";
import { h } from "../ui/dom.js";
import { card, columns, page } from "../ui/layout.js";
import { emptyMessage } from "../ui/states.js";
import { chooseStationPath } from "./start.js";

const OPERATORS_ONLY_MESSAGE = "This page is for operators, whose token has the scope “admin”.";

export function operationsPage() {
  return page("Operations", "Stations, workers and traffic.", content());
}

function content() {
  if (!state.session.isOperator)
    return me() ? emptyMessage(OPERATORS_ONLY_MESSAGE) : signInPrompt(OPERATORS_ONLY_MESSAGE);
  const addLink = h(
    "a",
    { class: "button", href: href("start"), onclick: chooseStationPath },
    "Add a station",
  );
  return [
    card("Stations", stationTable(showSettings), addLink),
    columns(card("Consumer lag", lagTable()), topOperationsCard()),
  ];
}

function showSettings() {
  chooseStationPath();
  location.hash = href("start");
}
