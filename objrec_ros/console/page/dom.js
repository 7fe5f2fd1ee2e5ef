// What the parts of the page share. Text only ever goes in as text: the page's policy forbids innerHTML.

export const $ = (selector, within = document) => within.querySelector(selector);

export const fromTemplate = (id) => $(`template#${id}`).content.firstElementChild.cloneNode(true);

export const svgElement = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);

/** Leave unchanged text alone, so that it stays selected and is not read aloud again. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Make `parent` show `items`. An element lasts as long as its key, and so do its focus and typed text. */
export function showList(parent, items, { key, create, update = () => {} }) {
  const old = new Map([...parent.children].map((element) => [element.dataset.key, element]));
  const keys = items.map((item) => String(key(item)));
  const wanted = new Set(keys);
  old.forEach((element, each) => wanted.has(each) || element.remove());
  let next = parent.firstElementChild;
  items.forEach((item, index) => {
    const element = old.get(keys[index]) ?? create(item);
    element.dataset.key = keys[index];
    if (element === next) next = next.nextElementSibling;
    else parent.insertBefore(element, next);
    update(element, item);
  });
}

/** Run `work` with the buttons in `element` disabled. A refusal goes to `refused`. */
export async function attempt(element, work, refused = (text) => notify(text, true)) {
  const buttons = element.matches("button") ? [element] : element.querySelectorAll("button");
  buttons.forEach((button) => (button.disabled = true));
  try {
    await work();
  } catch (error) {
    refused(error.message);
  }
  buttons.forEach((button) => (button.disabled = false));
}

let noticeTimer;

/** Show a message at the top, clear of a phone's keyboard, for as long as it takes to read. */
export function notify(text, isRefusal = false) {
  const notice = $("#notice");
  const hide = () => (notice.hidden = true);
  notice.hidden = false;
  notice.classList.toggle("refusal", isRefusal);
  write($("p", notice), text);
  $("button", notice).onclick = hide;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(hide, 3000 + 70 * text.length);
}

export function confirmDeletion(question, consequence) {
  const dialog = $("#confirmation");
  write($("h2", dialog), question);
  write($("p", dialog), `${consequence} This cannot be undone.`);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue === "yes")));
}
