// Describes elements, and makes the document match. Strings only ever become text nodes and attribute values.

const SVG = "http://www.w3.org/2000/svg";

/** Characters that hide or reorder text, which matters most in a command that is about to be approved. */
const UNSEEN = /[^\P{Cc}\n\t]|(?!(?<=\p{Extended_Pictographic})\ufe0f)[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/**
 * What each element was last drawn from.
 * @type {WeakMap<Node, Tag>}
 */
const drawn = new WeakMap();

/**
 * An element, named as `div.one.two`. `key` keeps it with its data when a list changes, `style` is an object, and
 * `onclick` and the like are functions.
 * @param {string} selector @param {Record<string, any>} [props] @param {Content[]} content @returns {Tag}
 */
export function h(selector, props = {}, ...content) {
  const [name, ...classes] = selector.split(".");
  const all = [...classes, props.class].filter(Boolean).join(" ");
  return { name, props: { ...props, class: all || null }, children: flatten(content) };
}

/** @param {Content} content @returns {(Tag | string)[]} */
function flatten(content) {
  if (Array.isArray(content)) return content.flatMap(flatten);
  if (content === false || content == null) return [""];
  return [typeof content === "object" ? content : visible(String(content))];
}

/** @param {string} text */
export function visible(text) {
  const code = (/** @type {string} */ it) => it.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  return text.replaceAll("\r\n", "\n").replace(UNSEEN, (it) => `‹U+${code(it)}›`);
}

/**
 * Changes only what differs, so focus, selection, typing and open sections outlast an update.
 * @param {Element} parent @param {Content} content
 */
export function render(parent, content) {
  const focused = [...parent.querySelectorAll(":focus-within")].reverse();
  patchChildren(parent, flatten(content));
  // Focus goes to what is left around a control that went, and never to another control, which a second Enter would press.
  const heir = focused.find((element) => element.isConnected);
  if (heir !== focused[0] && heir instanceof HTMLElement) {
    heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  }
}

/** @param {Element} parent @param {(Tag | string)[]} wanted */
function patchChildren(parent, wanted) {
  const present = new Map([...parent.childNodes].map((node, place) => [identity(drawn.get(node), place), node]));
  const nodes = wanted.map((child, place) => {
    const name = identity(child, place);
    const node = present.get(name) ?? create(parent, child);
    present.delete(name);
    return node;
  });
  present.forEach((node) => node.remove());
  let next = parent.firstChild;
  nodes.forEach((node, place) => {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    const child = wanted[place];
    if (typeof child !== "string") patch(/** @type {HTMLElement} */ (node), child);
    else if (node.nodeValue !== child) node.nodeValue = child;
  });
}

/** @param {Tag | string | undefined} child @param {number} place */
function identity(child, place) {
  if (typeof child !== "object") return `${place}`;
  return child.props.key === undefined ? `${child.name} ${place}` : `${child.name}#${child.props.key}`;
}

/** @param {Element} parent @param {Tag | string} child @returns {ChildNode} */
function create(parent, child) {
  if (typeof child === "string") return document.createTextNode(child);
  const isDrawing = child.name === "svg" || parent.namespaceURI === SVG;
  return isDrawing ? document.createElementNS(SVG, child.name) : document.createElement(child.name);
}

/** @param {HTMLElement} element @param {Tag} tag */
function patch(element, tag) {
  const before = drawn.get(element)?.props ?? {};
  drawn.set(element, tag);
  patchChildren(element, tag.children);
  for (const name of Object.keys({ ...before, ...tag.props })) {
    const value = tag.props[name];
    if (name === "key" || value === before[name]) continue;
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) Reflect.set(element, name, value ?? null);
    else if (name === "value") setValue(element, value ?? "");
    else if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
  // Browsers obey the attribute only once for each document.
  if (tag.props.autofocus && !before.autofocus) element.focus();
}

/**
 * An answer to what was typed a moment ago must not undo what has been typed since.
 * @param {HTMLElement} field @param {string} value
 */
function setValue(field, value) {
  if (!(field instanceof HTMLInputElement && field === document.activeElement)) Reflect.set(field, "value", value);
}

/**
 * A form's `onsubmit`.
 * @param {(fields: Record<string, string>) => void} handle
 */
export function submitting(handle) {
  return (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const fields = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
    handle(Object.fromEntries([...fields].map(([name, value]) => [name, String(value).trim()])));
  };
}
