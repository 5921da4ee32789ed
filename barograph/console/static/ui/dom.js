// Helpers that create DOM elements. A string child always becomes a text node, so user input is never parsed
// as HTML.

/**
 * Creates an HTML element. Attributes whose names start with `on` are added as event listeners. Attributes
 * and children that are null, undefined or false are skipped.
 */
export function h(tag, attributes, ...children) {
  return initElement(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return initElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

function initElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (!isPresent(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, children);
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}
