// What the pages do beyond plain HTML: charts, live progress, and forms that keep what was typed.
"use strict";

const PLOTLY = document.currentScript.dataset.plotly;
const POLL_MILLISECONDS = 1000;

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const noAnswer = () => element("p", { className: "banner bad", textContent: "Restock did not answer. Reload the page and try again." });
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
// The part of a fetched page that belongs in this one: a slow part, a preview or a problem.
const replyIn = (page) => page.querySelector("[data-reply]:not(:empty)").childNodes;

let plotlyLoaded;

async function drawCharts(root) {
  for (const chart of all("[data-figure]", root)) {
    plotlyLoaded ??= window.Plotly ?? new Promise((onload) => document.head.append(element("script", { src: PLOTLY, onload })));
    await plotlyLoaded;
    const { data, layout } = JSON.parse(chart.dataset.figure);
    Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true });
  }
}

async function fillIn(slow) {
  try {
    slow.replaceChildren(...replyIn(await parse(await fetch(slow.dataset.slow))));
  } catch {
    slow.replaceChildren(noAnswer());
  }
  labelCells(slow);
  drawCharts(slow);
}

function showLocalTimes() {
  const format = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
  for (const time of all("time[datetime]")) time.textContent = format.format(new Date(time.dateTime));
}

// Only the live parts are replaced, so that focus stays where it is. A job that has ended has none, and the page is
// then loaded again, though not from under an open dialog.
async function followJobs() {
  const response = await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const page = await parse(response);
    for (const bar of all("[data-live]")) {
      const latest = page.getElementById(bar.id);
      if (latest) bar.replaceWith(latest);
      else if (!document.querySelector("dialog[open]")) return location.reload();
    }
  }
  setTimeout(followJobs, POLL_MILLISECONDS);
}

// A message names a field as its form does.
function nameFields(form, reply) {
  const control = (name) => form.querySelector(`:is([name="${name}"], [name="${name}[]"]):not([type=hidden])`);
  for (const mention of all("[data-field]", reply)) {
    const field = control(mention.dataset.field);
    const label = field?.type === "checkbox" ? field.closest("fieldset")?.firstElementChild : field?.labels[0]?.firstChild;
    if (label) mention.textContent = label.textContent.trim().toLowerCase();
  }
  for (const field of all("[aria-invalid]", form)) field.ariaInvalid = null;
  const fault = reply.querySelector("[data-fault]")?.dataset.fault;
  if (/^\w+$/.test(fault ?? "")) control(fault)?.setAttribute("aria-invalid", "true");
}

// A dialog opens as the page made it, with its first value selected, so that typing replaces it.
function openDialog(dialog) {
  for (const form of all("form", dialog)) form.reset();
  for (const reply of all("[data-reply]", dialog)) reply.replaceChildren();
  for (const field of all("[aria-invalid]", dialog)) field.ariaInvalid = null;
  dialog.showModal();
  document.activeElement.select?.();
}

// Left alone, Tab goes on from a dialog's last control to the browser's own.
function keepFocusIn(dialog, event) {
  const stops = all("a, button, input, select, summary, [tabindex='0']", dialog).filter((stop) => stop.checkVisibility());
  const [from, to] = event.shiftKey ? [stops[0], stops.at(-1)] : [stops.at(-1), stops[0]];
  if (document.activeElement !== from) return;
  event.preventDefault();
  to.focus();
}

// On a phone a wide table's rows wrap, and each cell then shows its column's heading.
function labelCells(root) {
  for (const table of all("table:has(.wide), .stacked table", root)) {
    const headings = all("thead th", table).map((heading) => (heading.querySelector(".unseen") ? "" : heading.textContent.trim()));
    for (const row of table.rows) [...row.cells].forEach((cell, at) => headings[at] && (cell.dataset.label = headings[at]));
  }
}

function showReply(form, content) {
  const reply = form.querySelector("[data-reply]");
  reply.replaceChildren(...content);
  nameFields(form, reply);
  labelCells(reply);
  reply.tabIndex = -1;
  reply.focus();
}

// A reload keeps the place on the page.
function goTo(address) {
  const target = new URL(address, location.href);
  if (target.pathname + target.search !== location.pathname + location.search) return location.assign(target);
  history.replaceState(null, "", target);
  location.reload();
}

// A browser will neither read nor send a file that has changed on disk since it was chosen.
async function fileChanged(form) {
  const file = form.querySelector("[type=file]")?.files[0];
  return Boolean(file) && file.slice(0, 1).arrayBuffer().then(() => false, () => true);
}

function chooseAgain(form) {
  form.querySelector("[type=file]").value = "";
  return element("p", { className: "banner warn", role: "alert", textContent: "The file has changed or moved since you chose it, so nothing was sent. Choose it again." });
}

// A refusal or a preview appears inside the form, which so keeps its values and its chosen file.
async function send(form, button) {
  form.ariaBusy = "true";
  try {
    const body = new FormData(form, button);
    const response = await fetch(form.action, { method: "POST", body, headers: { "X-In-Place": "true" } });
    if (response.status === 204) return goTo(response.headers.get("Location"));
    if (response.redirected) return location.reload();
    showReply(form, replyIn(await parse(response)));
  } catch {
    showReply(form, [(await fileChanged(form)) ? chooseAgain(form) : noAnswer()]);
  }
  form.ariaBusy = null;
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (!form.ariaBusy && (!form.dataset.confirm || confirm(form.dataset.confirm))) send(form, event.submitter);
});

document.addEventListener("click", ({ target }) => {
  const { open, close, reload, print: printed } = target.closest("button")?.dataset ?? {};
  if (open !== undefined) openDialog(document.getElementById(open));
  if (close !== undefined) target.closest("dialog").close();
  if (reload !== undefined) location.reload();
  if (printed !== undefined) print();
});

document.addEventListener("keydown", (event) => {
  const dialog = document.querySelector("dialog[open]");
  if (dialog && event.key === "Tab") keepFocusIn(dialog, event);
});

addEventListener("beforeprint", () => all("details").forEach((part) => (part.open = true)));

// A preview holds only for the file and the options that it was made with.
document.addEventListener("change", ({ target }) => {
  if (!target.form) return;
  if (target.type === "file") target.form.querySelector("[data-reply]").replaceChildren();
  for (const button of all("[data-previewed]", target.form)) button.disabled = true;
});

// A page that the browser brings back from memory would show old figures, and forms still busy.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

labelCells(document);
drawCharts(document);
all("[data-slow]").forEach(fillIn);
showLocalTimes();
if (location.hash) document.getElementById(location.hash.slice(1))?.focus();
if (document.querySelector("[data-live]")) setTimeout(followJobs, POLL_MILLISECONDS);
