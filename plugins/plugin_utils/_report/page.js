"use strict";

const input = document.getElementById("filter");
const textOf = (parent, selector) => parent.querySelector(selector)?.textContent ?? "";

const SHORTEST_UUID = 8;
const WHOLE_WORD = /^(idle|busy|free|empty|whole|drift|fault|unreachable|(\dc\.)?\dg\.\d+gb.*)$/;
const SIZE_OR_MODEL = /^(\d[gc]|[a-z]\d\d+)$/;

function searchable(...parts) {
  const full = ` ${parts.join(" ")} `.toLowerCase().replace(/[,:] /g, " ");
  return { full, withoutUuids: full.replace(/(mig|gpu)-[0-9a-f]{8}[0-9a-f-]+/g, "") };
}

const hosts = Array.from(document.querySelectorAll(".host"), (element) => {
  const name = textOf(element, "h2");
  const badge = textOf(element, ".badge");
  const rows = Array.from(element.querySelectorAll(".gpu"));
  // Where only some of a host's GPUs drift, the word finds just those.
  const driftsInPart = badge.startsWith("drift") && element.querySelector(".wanted") !== null;
  const gpus = rows.map((row) => {
    const status = driftsInPart && !row.querySelector(".wanted") ? "" : badge;
    return {
      element: row,
      text: searchable(name, status, row.querySelector(".name").title, textOf(row, ".processes")),
      cells: Array.from(row.querySelector(".present").children, (cell) => ({
        element: cell,
        text: searchable(cell.title),
        isFree: cell.classList.contains("free"),
      })),
    };
  });
  return { element, gpus, text: searchable(name, badge) };
});

// Plain search would find fault in default, 1g in 3g.71gb, h200 in GH200, and a30 or gpu-12 in some UUID.
function matcher(word) {
  if (WHOLE_WORD.test(word)) return (text) => text.full.includes(` ${word} `);
  if (SIZE_OR_MODEL.test(word)) {
    const start = new RegExp(`[^a-z0-9:]${word}`);
    return (text) => start.test(scope(word, text));
  }
  return (text) => scope(word, text).includes(word);
}

const scope = (word, text) => (word.length < SHORTEST_UUID ? text.withoutUuids : text.full);

// Every word must be found in the GPU, its host, or one and the same slice.
function filterGpu(gpu, tests, wantsRoom) {
  const open = tests.filter((test) => !test(gpu.text));
  const hits = gpu.cells.map((cell) => open.every((test) => (wantsRoom || !cell.isFree) && test(cell.text)));
  const isShown = open.length === 0 || hits.includes(true);
  gpu.element.hidden = !isShown;
  if (isShown) gpu.cells.forEach((cell, position) => cell.element.classList.toggle("faded", !hits[position]));
  return isShown;
}

function applyFilter() {
  const words = input.value.toLowerCase().replace(/\b(drift|fault)(ing|y)\b/g, "$1").split(/\s+/).filter(Boolean);
  const tests = words.map(matcher);
  const wantsRoom = words.includes("free") || words.includes("empty");
  let shownHosts = 0;
  let shownGpus = 0;
  for (const host of hosts) {
    const gpus = host.gpus.filter((gpu) => filterGpu(gpu, tests, wantsRoom)).length;
    const isShown = gpus > 0 || tests.every((test) => test(host.text));
    host.element.hidden = !isShown;
    shownHosts += isShown;
    shownGpus += gpus;
  }
  document.getElementById("count").value = `Hosts: ${shownHosts} of ${hosts.length}. GPUs: ${shownGpus}.`;
  document.getElementById("nothing").hidden = shownHosts > 0;
  window.scrollTo(0, 0);
}

input.addEventListener("input", applyFilter);
document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-filter]");
  if (button) {
    input.value = button.dataset.filter;
    applyFilter();
  }
});
applyFilter();
