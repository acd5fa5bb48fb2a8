// Joins the fleet's data to its elements, and the filter box to the address.

const filterBox = document.getElementById("filter");
const hosts = JSON.parse(document.getElementById("fleet").textContent);
const owners = new Map();

document.querySelectorAll(".host").forEach((section, position) => {
  const host = Object.assign(hosts[position], { element: section });
  section.querySelectorAll(".gpu").forEach((row, index) => {
    owners.set(row, [host, Object.assign(host.gpus[index], { element: row, hits: [] })]);
  });
});

const cellsOf = (gpu) => gpu.element.querySelector(".present").children;

function showGpu(gpu, hits) {
  gpu.element.toggleAttribute("hidden", !hits);
  if (!hits) return;
  hits.forEach((isHit, position) => {
    if (isHit !== (gpu.hits[position] ?? true)) cellsOf(gpu)[position].classList.toggle("faded", !isHit);
  });
  gpu.hits = hits;
}

function applyFilter() {
  const terms = parseQuery(filterBox.value);
  let shownHosts = 0;
  let shownGpus = 0;
  closeDetails();
  for (const host of hosts) {
    const { isShown, gpus } = matchHost(host, terms);
    host.element.toggleAttribute("hidden", !isShown);
    if (!isShown) continue;
    host.gpus.forEach((gpu, position) => showGpu(gpu, gpus[position]));
    shownHosts += 1;
    shownGpus += gpus.filter(Boolean).length;
  }
  document.getElementById("count").value = `Hosts: ${shownHosts} of ${hosts.length}. GPUs: ${shownGpus}.`;
  const why = shownHosts > 0 ? "" : whyNothingMatches(hosts, filterBox.value);
  Object.assign(document.getElementById("nothing"), { hidden: !why, textContent: why });
}

function changeFilter() {
  applyFilter();
  window.scrollTo(0, 0);
  const filter = filterBox.value.trim();
  history.replaceState(null, "", filter ? `#${new URLSearchParams({ filter })}` : location.href.split("#")[0]);
}

function filterFromAddress() {
  filterBox.value = new URLSearchParams(location.hash.slice(1)).get("filter") ?? "";
  applyFilter();
}

// Above the hosts, open panels would push them off the screen.
function foldPanelsIfNarrow() {
  if (!matchMedia("(max-width: 64rem)").matches) return;
  document.querySelectorAll("aside details, #legend").forEach((panel) => (panel.open = false));
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.matches("[data-filter]")) {
    filterBox.value = button.dataset.filter;
    foldPanelsIfNarrow();
    changeFilter();
  } else if (button?.matches(".name, .present > button")) {
    const [host, gpu] = owners.get(button.closest(".gpu"));
    toggleDetails(button, host, gpu, gpu.cells?.[Array.from(cellsOf(gpu)).indexOf(button)]);
  }
});
// Colour alone tells a slice's state, so a screen reader gets it in words.
document.addEventListener("focusin", ({ target }) => {
  if (target.matches(".present > button")) target.ariaDescription = target.classList[0];
});
filterBox.addEventListener("input", changeFilter);
window.addEventListener("hashchange", filterFromAddress);
new ResizeObserver(([{ target }]) => target.style.setProperty("--height", `${target.offsetHeight}px`))
  .observe(document.querySelector("aside"));
listenToKeys(filterBox);
foldPanelsIfNarrow();
filterFromAddress();
