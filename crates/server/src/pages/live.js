// Keeps pages up to date in place, and sends their forms without leaving them. Without it they all work, by reloading.
//
// A page opts in with attributes:
//   main[data-refresh]    is loaded again after that many seconds
//   form[data-live]       is a filter, which is applied as it is filled in
//   form[data-in-place]   is a command, whose answer leads back to this page or to one with a #question
//   [data-steady]         has children with ids, which keep their order while someone is pointing at them
"use strict";

// What has just moved or changed its meaning takes no command for this many milliseconds.
const REACTION = 700;
const TYPING_PAUSE = 200;

const main = document.querySelector("main");
const dialog = document.querySelector("dialog");
const deafUntil = new WeakMap();
// Rises with each thing that the user asks for, so that an older answer does not replace a newer one.
let turn = 0;
let typing;
let wake = () => {};

// It ends early when the page comes back into view, and after a command.
function pause(seconds) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, seconds * 1000);
    wake = () => resolve(clearTimeout(timer));
  });
}

// Gives null if the server does not answer.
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

function deafen(element, time = REACTION) {
  deafUntil.set(element, performance.now() + time);
}

function isDeaf(element) {
  return element !== null && (deafUntil.get(element) > performance.now() || isDeaf(element.parentElement));
}

function commandOf(form) {
  return form.getAttribute("action")?.split("?")[0];
}

// Puts the children of `fresh` in the order of `old`'s. One that has gone keeps its room, and a new one comes last.
function holdOrder(old, fresh) {
  const wanted = new Map([...fresh.children].map((child) => [child.id, child]));
  const kept = [...old.children].map((child) => {
    if (wanted.has(child.id)) return wanted.get(child.id);
    const ghost = child.cloneNode(true);
    ghost.classList.add("gone");
    ghost.inert = true;
    return ghost;
  });
  fresh.prepend(...kept);
}

// Changes only what differs, so that the focus and what is scrolled stay where they are.
function patch(old, fresh, cause) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE || old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeName === "FORM" && commandOf(old) !== commandOf(fresh) && old !== cause.form) {
    // A button that has the focus must not turn into another command unasked.
    deafen(fresh);
    return old.replaceWith(fresh);
  }
  if (old.nodeName === "DETAILS") fresh.open = old.open;
  if (old.hasAttribute("data-steady") && !cause.isFilter) {
    if (cause.form || old.matches(":hover") || old.querySelector(":focus-visible")) holdOrder(old, fresh);
    else if ([...old.children].some((child, at) => child.id !== fresh.children[at]?.id)) deafen(old);
  }
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  patchChildren(old, fresh, cause);
}

// Children pair by their ids, and those without one by their order.
function patchChildren(old, fresh, cause) {
  const named = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  const unnamed = [...old.childNodes].filter((child) => !child.id);
  const pairs = [...fresh.childNodes].map((child) => [child.id ? named.get(child.id) : unnamed.shift(), child]);
  const twins = new Set(pairs.map(([twin]) => twin));
  for (const child of [...old.childNodes]) if (!twins.has(child)) child.remove();
  let here = old.firstChild;
  for (const [twin, child] of pairs) {
    if (twin === here) here = here.nextSibling;
    else old.insertBefore(twin ?? child, here);
    if (twin) patch(twin, child, cause);
  }
}

function show(page, cause = {}) {
  const focused = document.activeElement;
  // A row above may grow or shrink, and the one under the pointer must stay there.
  const anchor = !cause.isFilter && main.querySelector("[data-steady] > :hover");
  const top = anchor && anchor.getBoundingClientRect().top;
  document.title = page.title;
  patch(main, page.querySelector("main"), cause);
  if (anchor && anchor.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

function showWhetherStale(answer) {
  document.getElementById("stale").hidden = Boolean(answer?.ok);
}

async function refresh(address, cause) {
  const own = turn;
  const answer = await load(address);
  if (own !== turn) return;
  showWhetherStale(answer);
  if (answer?.ok) show(answer.page, cause);
}

function filter(form) {
  clearTimeout(typing);
  const given = [...new FormData(form)].filter(([, value]) => value !== "");
  const query = given.length ? `?${new URLSearchParams(given)}` : "";
  // Only the query changes, which is allowed also where the address holds a password.
  history.replaceState(null, "", query || document.URL.split(/[?#]/)[0]);
  turn++;
  refresh(location, { isFilter: true });
}

function ask(content) {
  dialog.replaceChildren(...content);
  dialog.showModal();
}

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
document.addEventListener("input", ({ target: { form } }) => {
  if (!form?.matches("[data-live]")) return;
  clearTimeout(typing);
  typing = setTimeout(filter, TYPING_PAUSE, form);
});
document.addEventListener("click", (event) => {
  const isSecondClick = event.detail > 1 && event.target.closest("[data-in-place], dialog");
  const closes = event.target.closest("dialog [data-close]");
  if (isSecondClick || closes) event.preventDefault();
  if (closes && !isSecondClick) dialog.close();
});
document.addEventListener("submit", (event) => {
  const form = event.target;
  const send = form.matches("[data-live]") ? filter : form.matches("[data-in-place]") ? command : null;
  if (!send) return;
  event.preventDefault();
  send(form);
});

watch();
