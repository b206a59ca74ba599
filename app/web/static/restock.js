// What the pages do beyond plain HTML: charts, live progress, and forms that keep what was typed.
"use strict";

const PLOTLY = document.currentScript.dataset.plotly;
const POLL_MILLISECONDS = 1000;

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

function drawCharts() {
  const charts = all("[data-figure]");
  const draw = () => {
    for (const chart of charts) {
      const { data, layout } = JSON.parse(chart.dataset.figure);
      Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true });
    }
  };
  if (window.Plotly) draw();
  else if (charts.length) document.head.append(Object.assign(document.createElement("script"), { src: PLOTLY, onload: draw }));
}

function showLocalTimes() {
  const format = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
  for (const time of all("time[datetime]")) time.textContent = format.format(new Date(time.dateTime));
}

// Only the progress bars are replaced, so that focus stays where it is. A job that has ended has no bar.
async function followJobs() {
  const response = await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const page = await parse(response);
    for (const bar of all("[data-live]")) {
      const latest = page.getElementById(bar.id);
      if (!latest) return location.reload();
      bar.replaceWith(latest);
    }
  }
  setTimeout(followJobs, POLL_MILLISECONDS);
}

function showReply(form, content) {
  let reply = form.querySelector("[data-reply]");
  if (!reply) {
    reply = document.createElement("div");
    reply.dataset.reply = "";
    form.append(reply);
  }
  reply.replaceChildren(...content);
  reply.tabIndex = -1;
  reply.focus();
}

function goTo(address) {
  if (new URL(address, location.href).href === location.href.split("#")[0]) location.reload();
  else location.assign(address);
}

// A refusal or a preview appears inside the form, which so keeps its values and its chosen file.
async function send(form, button) {
  form.ariaBusy = "true";
  try {
    const body = new FormData(form, button);
    const response = await fetch(form.action, { method: "POST", body, headers: { "X-In-Place": "true" } });
    if (response.status === 204) return goTo(response.headers.get("Location"));
    if (response.redirected) return location.reload();
    showReply(form, (await parse(response)).querySelector("[data-reply]").childNodes);
  } catch {
    const textContent = "Restock did not answer as it should. Reload the page and try again.";
    showReply(form, [Object.assign(document.createElement("p"), { className: "banner bad", textContent })]);
  }
  form.ariaBusy = null;
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (!form.ariaBusy && (!form.dataset.confirm || confirm(form.dataset.confirm))) send(form, event.submitter);
});

// A preview holds only for the file and the options that it was made with.
document.addEventListener("change", ({ target }) => {
  if (!target.form) return;
  if (target.type === "file") target.form.querySelector("[data-reply]").replaceChildren();
  for (const button of all("[data-previewed]", target.form)) button.disabled = true;
});

drawCharts();
showLocalTimes();
if (document.querySelector("[data-live]")) setTimeout(followJobs, POLL_MILLISECONDS);
