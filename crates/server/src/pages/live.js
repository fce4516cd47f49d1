// Keeps pages up to date in place, and sends their forms without leaving them. Without it they all work, by reloading.
//
// A page opts in with attributes:
//   main[data-refresh]    is loaded again after that many seconds
//   form[data-live]       is a filter, which is applied as it is filled in
//   form[data-in-place]   is a command, whose answer leads back to this page or to one with a #question
//   [data-steady]         has children with ids, which keep their order while someone is pointing at them
"use strict";

/** @typedef {{ pathname: string, search: string }} Address */
/** @typedef {{ page: Document, ok: boolean, address: URL }} Answer */
/** @typedef {{ form?: HTMLFormElement, isFilter?: boolean }} Cause The command or the filter that an update answers. */

// What has just moved or changed its meaning takes no command for this many milliseconds.
const REACTION = 700;
const TYPING_PAUSE = 200;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));
const stale = /** @type {HTMLElement} */ (document.getElementById("stale"));
/** @type {WeakMap<Element, number>} */
const deafUntil = new WeakMap();
// Rises with each thing that the user asks for, so that an older answer does not replace a newer one.
let turn = 0;
let typing = 0;
let wake = () => {};

/**
 * It ends early when the page comes back into view, and after a command.
 * @param {number} seconds
 * @returns {Promise<void>}
 */
function pause(seconds) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, seconds * 1000);
    wake = () => resolve(clearTimeout(timer));
  });
}

/**
 * Gives null if the server does not answer.
 * @param {Address} address
 * @returns {Promise<Answer | null>}
 */
async function load(address, method = "GET") {
  try {
    // Built from the origin, because fetch refuses an address that holds a password.
    const options = { method, headers: { accept: "text/html" }, signal: AbortSignal.timeout(30000) };
    const answer = await fetch(location.origin + address.pathname + address.search, options);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    return page.querySelector("main") && { page, ok: answer.ok, address: new URL(answer.url) };
  } catch {
    return null;
  }
}

/** @param {Element} element */
function deafen(element, time = REACTION) {
  deafUntil.set(element, performance.now() + time);
}

/**
 * @param {Element | null} element
 * @returns {boolean}
 */
function isDeaf(element) {
  return element !== null && ((deafUntil.get(element) ?? 0) > performance.now() || isDeaf(element.parentElement));
}

/** @param {Element} form */
function commandOf(form) {
  return form.getAttribute("action")?.split("?")[0];
}

/**
 * Puts the children of `fresh` in the order of `old`'s. One that has gone keeps its room, and a new one comes last.
 * @param {Element} old
 * @param {Element} fresh
 */
function holdOrder(old, fresh) {
  const wanted = new Map([...fresh.children].map((child) => [child.id, child]));
  const kept = [...old.children].map((child) => {
    const twin = wanted.get(child.id);
    if (twin) return twin;
    const ghost = /** @type {HTMLElement} */ (child.cloneNode(true));
    ghost.classList.add("gone");
    ghost.inert = true;
    return ghost;
  });
  fresh.prepend(...kept);
}

/**
 * Changes only what differs, so that the focus and what is scrolled stay where they are.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 * @param {Cause} cause
 */
function patch(old, fresh, cause) {
  if (old.isEqualNode(fresh)) return;
  const areTwins = old instanceof Element && fresh instanceof Element && old.nodeName === fresh.nodeName;
  if (!areTwins) return old.replaceWith(fresh);
  if (old.nodeName === "FORM" && commandOf(old) !== commandOf(fresh) && old !== cause.form) {
    // A button that has the focus must not turn into another command unasked.
    deafen(fresh);
    return old.replaceWith(fresh);
  }
  if (old.nodeName === "DETAILS") fresh.toggleAttribute("open", old.hasAttribute("open"));
  if (old.hasAttribute("data-steady") && !cause.isFilter) {
    if (cause.form || old.matches(":hover") || old.querySelector(":focus-visible")) holdOrder(old, fresh);
    else if ([...old.children].some((child, at) => child.id !== fresh.children[at]?.id)) deafen(old);
  }
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  patchChildren(old, fresh, cause);
}

/**
 * Children pair by their ids, and those without one by their order.
 * @param {Element} old
 * @param {Element} fresh
 * @param {Cause} cause
 */
function patchChildren(old, fresh, cause) {
  const named = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  const unnamed = [...old.childNodes].filter((child) => !idOf(child));
  const pairs = [...fresh.childNodes].map((child) => ({ child, twin: idOf(child) ? named.get(idOf(child)) : unnamed.shift() }));
  const twins = new Set(pairs.map(({ twin }) => twin));
  for (const child of [...old.childNodes]) if (!twins.has(child)) child.remove();
  let here = old.firstChild;
  for (const { twin, child } of pairs) {
    if (twin === here) here = here.nextSibling;
    else old.insertBefore(twin ?? child, here);
    if (twin) patch(twin, child, cause);
  }
}

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? node.id : "";
}

/**
 * @param {Document} page
 * @param {Cause} cause
 */
function show(page, cause = {}) {
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  // A row above may grow or shrink, and the one under the pointer must stay there.
  const anchor = cause.isFilter ? null : main.querySelector("[data-steady] > :hover");
  const top = anchor?.getBoundingClientRect().top ?? 0;
  document.title = page.title;
  patch(main, /** @type {HTMLElement} */ (page.querySelector("main")), cause);
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

/** @param {Answer | null} answer */
function showWhetherStale(answer) {
  stale.hidden = Boolean(answer?.ok);
}

/**
 * @param {Address} address
 * @param {Cause} [cause]
 */
async function refresh(address, cause) {
  const own = turn;
  const answer = await load(address);
  if (own !== turn) return;
  showWhetherStale(answer);
  if (answer?.ok) show(answer.page, cause);
}

/** @param {HTMLFormElement} form */
function filter(form) {
  clearTimeout(typing);
  const given = [...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value !== "");
  const query = given.length ? `?${new URLSearchParams(given)}` : "";
  // Only the query changes, which is allowed also where the address holds a password.
  history.replaceState(null, "", query || document.URL.split(/[?#]/)[0]);
  turn++;
  refresh(location, { isFilter: true });
}

/** @param {Element[]} content */
function ask(content) {
  dialog.replaceChildren(...content);
  dialog.showModal();
}

/** @param {HTMLFormElement} form */
async function command(form) {
  if (isDeaf(form) || form.querySelector("[aria-disabled]")) return;
  deafen(form, Infinity);
  turn++;
  const answer = await load(new URL(form.action), "POST");
  const own = ++turn;
  deafen(form);
  dialog.close();
  if (!answer) return showWhetherStale(answer);
  const question = answer.page.getElementById("question");
  if (question) return ask([question]);
  if (!answer.ok) return ask([...answer.page.querySelectorAll("main .error"), closeButton()]);
  if (answer.address.pathname !== location.pathname) return location.assign(answer.address);
  show(answer.page, { form });
  // The page may now ask for a faster refresh.
  setTimeout(() => own === turn && wake(), REACTION);
}

function closeButton() {
  const button = Object.assign(document.createElement("button"), { textContent: "Close" });
  button.dataset.close = "";
  return button;
}

async function watch() {
  for (;;) {
    await pause(Number(main.dataset.refresh ?? 3600));
    if (main.dataset.refresh && !document.hidden) await refresh(location);
  }
}

document.documentElement.classList.add("scripted");
document.addEventListener("visibilitychange", () => wake());
document.addEventListener("input", (event) => {
  const { form } = /** @type {HTMLInputElement} */ (event.target);
  if (!form?.matches("[data-live]")) return;
  clearTimeout(typing);
  typing = setTimeout(filter, TYPING_PAUSE, form);
});
document.addEventListener("click", (event) => {
  const target = /** @type {Element} */ (event.target);
  const isSecondClick = event.detail > 1 && target.closest("[data-in-place], dialog");
  const closes = target.closest("dialog [data-close]");
  if (isSecondClick || closes) event.preventDefault();
  if (closes && !isSecondClick) dialog.close();
});
document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const send = form.matches("[data-live]") ? filter : form.matches("[data-in-place]") ? command : null;
  if (!send) return;
  event.preventDefault();
  send(form);
});

watch();
