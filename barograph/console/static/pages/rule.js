// The page that edits an alert rule, `#/rule/ID`, or adds one. The parameters `place`, `station` and `sensor`
// fill in a new rule.

import { ruleForm } from "../components/rule-form.js";
import { signInPrompt } from "../components/sign-in.js";
import { route } from "../store/route.js";
import { alertRules, measurementKinds } from "../store/rules-and-areas.js";
import { me } from "../store/state.js";
import { h } from "../ui/dom.js";
import { page } from "../ui/layout.js";
import { whenLoaded } from "../ui/states.js";
import { notFoundPage } from "./not-found.js";

export function rulePage(key) {
  const title = key ? "Edit a rule" : "Add a rule";
  const frame = (content) =>
    h(
      "div",
      { key: me()?.id, class: "form-page" },
      page(title, "Be told when a measurement or its forecast passes your threshold.", content),
    );
  if (!me()) return frame(signInPrompt("A rule and its alerts are yours alone, so you need to sign in."));
  const kinds = measurementKinds();
  const form = (rule) => frame(whenLoaded(kinds, () => ruleForm(rule, kinds.data)));
  if (!key) return form(ruleFromAddress());
  return whenLoaded(alertRules(), (rules) => {
    const rule = rules.find(({ id }) => id === `rule:${key}`);
    return rule ? form(rule) : notFoundPage("You have no such rule. It may have been deleted.");
  });
}

function ruleFromAddress() {
  const [place, stationId, measurement] = ["place", "station", "sensor"].map(
    (name) => route().parameters.get(name) || null,
  );
  return { location: place && !stationId ? { id: place } : null, stationId, measurement };
}
