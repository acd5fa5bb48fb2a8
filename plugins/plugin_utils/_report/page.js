"use strict";

const input = document.getElementById("filter");
const textOf = (parent, selector) => parent.querySelector(selector)?.textContent ?? "";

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
      text: [name, status, row.querySelector(".name").title, textOf(row, ".processes")].join(" ").toLowerCase(),
      cells: Array.from(row.querySelector(".present").children, (cell) => ({
        element: cell,
        text: cell.title.toLowerCase(),
        isFree: cell.classList.contains("free"),
      })),
    };
  });
  return { element, gpus, text: `${name} ${badge}`.toLowerCase() };
});

// A size must start a word, or 1g would also find 3g.71gb.
function matcher(word) {
  if (!/^\d[gc]$/.test(word)) return (text) => text.includes(word);
  const pattern = new RegExp(`(^|[ .])${word}\\b`);
  return (text) => pattern.test(text);
}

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
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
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
