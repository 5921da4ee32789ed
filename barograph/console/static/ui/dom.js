// Components are functions that return a description of their elements, made with `h` and `svg`. `render`
// changes the document to match, and reuses its elements, so the focus and the scroll position stay.
//
// A string always becomes a text node, so user input is never parsed as HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
// The user changes these, so they are compared with the element and not with the previous description.
const FORM_PROPERTIES = ["value", "checked"];

// For each parent element, its children from the last render, as a map from a key to `{ view, node }`.
const renderedChildren = new WeakMap();
const eventHandlers = new WeakMap();

/**
 * Describes an HTML element. Attributes and children that are null, undefined or false are skipped.
 *
 * - `key` identifies the element in a list whose items can change.
 * - An attribute such as `onclick` is an event listener. `onmount` is called with the new element.
 * - `style` is an object of CSS properties. Any other object or function is set as a property.
 * - A custom element, whose tag has a hyphen, renders its own children.
 */
export function h(tag, attributes, ...children) {
  return { tag, attributes, children };
}

export function svg(tag, attributes, ...children) {
  return { tag, attributes, children, namespace: SVG_NAMESPACE };
}

/**
 * Wraps a costly component, whose first argument is an object, so that it runs again only if an argument has
 * changed. It must get everything through its arguments, and read nothing from the store.
 */
export function memoize(component) {
  const results = new WeakMap();
  return (...inputs) => {
    const last = results.get(inputs[0]);
    if (last?.inputs.every((input, index) => input === inputs[index])) return last.result;
    return results.set(inputs[0], { inputs, result: component(...inputs) }).get(inputs[0]).result;
  };
}

/** Makes the children of `parent` match `content`: a description, a string, or a nested list of those. */
export function render(parent, content) {
  if (!renderedChildren.has(parent)) parent.replaceChildren();
  const previous = renderedChildren.get(parent) ?? new Map();
  const next = new Map();
  for (const [key, view] of withKeys(content, "", new Map())) next.set(key, patch(previous.get(key), view));
  renderedChildren.set(parent, next);
  for (const [key, { node }] of previous) if (!next.has(key)) node.remove();
  let cursor = parent.firstChild;
  for (const { node } of next.values()) {
    if (node === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

/** Flattens the content. A child without a key is known by its position, in which skipped children count. */
function withKeys(content, path, views) {
  [content].flat().forEach((view, index) => {
    if (Array.isArray(view)) return withKeys(view, `${path}${index}.`, views);
    if (!isPresent(view) || view === "") return;
    let key = `${path}${view.attributes?.key ?? index} ${view.tag}`;
    while (views.has(key)) key += "+";
    views.set(key, view);
  });
  return views;
}

function patch(rendered, view) {
  if (rendered?.view === view) return rendered;
  if (!view.tag) return { view, node: Object.assign(rendered?.node ?? new Text(), { data: view }) };
  const { tag, namespace, attributes, children } = view;
  const node =
    rendered?.node ?? (namespace ? document.createElementNS(namespace, tag) : document.createElement(tag));
  // The children come first, because the value of a select must be one of its options.
  if (!tag.includes("-")) render(node, children);
  const previous = rendered?.view.attributes ?? {};
  eventHandlers.set(node, attributes);
  for (const name in { ...previous, ...attributes })
    setAttribute(node, name, attributes[name], previous[name]);
  if (!rendered && attributes.onmount) queueMicrotask(() => attributes.onmount(node));
  return { view, node };
}

function setAttribute(node, name, value, previous) {
  if (FORM_PROPERTIES.includes(name) && value !== undefined) {
    const wanted = name === "value" ? String(value ?? "") : Boolean(value);
    if (node[name] !== wanted || (name === "value" && previous === undefined)) node[name] = wanted;
  } else if (value === previous || name === "key") {
    return;
  } else if (name.startsWith("on")) {
    if (!previous) node.addEventListener(name.slice(2), callHandler);
  } else if (name === "style") {
    for (const property in { ...previous, ...value })
      node.style.setProperty(property, value?.[property] ?? "");
  } else if ([value, previous].some((either) => either instanceof Object)) {
    node[name] = value;
  } else if (isPresent(value)) {
    node.setAttribute(name, value === true ? "" : value);
  } else {
    node.removeAttribute(name);
  }
}

function callHandler(event) {
  const handler = eventHandlers.get(event.currentTarget)[`on${event.type}`];
  if (handler) handler(event);
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}
