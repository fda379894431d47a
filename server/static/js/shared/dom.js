// Building elements. Strings only ever become text nodes, so users' text cannot turn into markup.

/** @type {(id: string) => any} The kind of element is known only to the page's template. */
export const $ = (id) => document.getElementById(id);

/** @type {(selector: string) => any[]} */
export const every = (selector) => [...document.querySelectorAll(selector)];

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function furnish(element, children) {
  const first = children[0];
  const attributes = first?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** `h("a.title", {href}, "text", child)`. The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  return furnish(element, children);
}

export const svg = (tag, ...children) => furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), children);

export const icon = (name) => svg("svg", { class: "icon", "aria-hidden": true }, svg("use", { href: `#icon-${name}` }));

export const iconButton = (name, label, onclick, attributes = {}) =>
  h("button.quiet.square", { type: "button", "aria-label": label, title: label, onclick, ...attributes }, icon(name));

export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of present(children)) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** Redraws, and gives the focus and any half-typed value back to the control with the same `data-key`. */
export function refill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.getAttribute("data-key");
  const fields = [...element.querySelectorAll("input[data-key]:not([type=checkbox], [type=radio])")];
  const twinOf = (key) => element.querySelector(`[data-key="${CSS.escape(key)}"]`);
  fill(element, children);
  for (const { dataset, value, defaultValue } of fields) {
    const twin = twinOf(dataset.key);
    if (twin?.defaultValue === defaultValue) twin.value = value;
  }
  if (key) twinOf(key)?.focus({ preventScroll: true });
}

export function onSubmit(form, handle) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handle(form.elements);
  });
  return form;
}

const TYPED_IN = "input:not([type=radio], [type=checkbox]), select:not(.keyless), textarea, dialog, dialog *";

/** Single-key shortcuts, which stay out of the way of typing and of the browser's own. */
export function onKeys(actions) {
  document.addEventListener("keydown", (event) => {
    const typing = /** @type {Element} */ (event.target).matches(TYPED_IN);
    const action = actions[event.key.toLowerCase()];
    if (!action || typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}

/** Each `details.menu` closes on a choice, on Escape, and when the pointer or the focus goes elsewhere. */
export function closeMenus() {
  for (const menu of every("details.menu")) {
    const close = () => {
      if (menu.open && menu.contains(document.activeElement)) menu.firstElementChild.focus();
      menu.open = false;
    };
    const isPartOf = (target) => menu.contains(target) && target.closest("summary, label");
    addEventListener("click", ({ target }) => isPartOf(target) || close(), { capture: true });
    addEventListener("focusin", ({ target }) => menu.contains(target) || close());
    menu.addEventListener("keydown", ({ key }) => key === "Escape" && close());
  }
}
