// The panel that opens under a GPU. Every value goes in as text.

const HOLDER_KINDS = { process: "Process", container: "Container", slurm_job: "Slurm job", pod: "Pod", protect: "Protected as" };
const EXPLANATIONS = {
  free: "a GPU instance can be created here",
  empty: "this part of the GPU instance has no slice to give to a job",
  unusable: "no profile fits here beside the present GPU instances",
  unknown: "it is missing or could not be read, and does not count as idle",
  excluded: "`gpu_exclude` takes its GPU out of service",
};

let opened = null;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A message, with what it has between backticks as code.
function prose(message) {
  const parts = message.split(/`([^`]+)`/).map((part, position) => (position % 2 ? element("code", {}, part) : part));
  return element("span", {}, ...parts);
}

function copyable(label, value) {
  if (!value) return [label, null];
  const code = element("code", {}, value);
  const button = element("button", { className: "action", ariaLabel: `Copy ${label}`, ariaLive: "polite" }, "Copy");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(code);
    // A page that is served over plain HTTP has no navigator.clipboard.
    const isCopied = await navigator.clipboard?.writeText(value).then(() => true, () => false);
    document.querySelectorAll(".copyable button").forEach((other) => (other.textContent = "Copy"));
    button.textContent = isCopied || document.execCommand("copy") ? "Copied" : "Selected";
  });
  return [label, element("span", { className: "copyable" }, code, button)];
}

const mebibytes = ({ memory, used }) => memory && `${memory} MiB${used === undefined ? "" : `, ${used} MiB in use`}`;
const moment = (time) => `${time.slice(0, 16).replace("T", " ")} UTC`;

function holderLine({ kind, id, name, user, since, until }) {
  if (!id) return `${HOLDER_KINDS[kind]}: could not be read`;
  const shortId = id.replace(/^([0-9a-f]{12})[0-9a-f]{52}$/, "$1");
  const parts = [name, user && `user ${user}`, since && `since ${moment(since)}`, until && `until ${moment(until)}`];
  // A name in a right-to-left script must not reorder its neighbours.
  const isolated = parts.filter(Boolean).flatMap((part) => [", ", element("bdi", {}, part)]);
  return element("span", {}, `${HOLDER_KINDS[kind]} ${shortId}`, ...isolated);
}

const cellRows = (cell) => [
  ["State", prose([cell.state, EXPLANATIONS[cell.state]].filter(Boolean).join(": "))],
  ["Holders", cell.holders?.map(holderLine)],
  ["Room for", !cell.inService && cell.room?.join(", ")],
  copyable("UUID", cell.uuid),
  copyable("Selector", cell.selector),
  copyable("CDI device", cell.cdi),
  copyable("Render node", cell.node),
  ["Memory", mebibytes(cell)],
];

const gpuRows = (gpu) => [
  ["Fault", gpu.error && prose(gpu.error)],
  copyable("UUID", gpu.uuid),
  copyable("PCI address", gpu.pci),
  copyable("Serial number", gpu.serial),
  ["Memory", mebibytes(gpu)],
  ["Driver", gpu.driver],
  ["Modes", gpu.modes],
  ["Settings", gpu.settings],
  ["On demand", gpu.onDemand?.join(", ")],
  ["Other processes", gpu.others],
];

function closeDetails() {
  opened?.panel.remove();
  opened?.button.setAttribute("aria-expanded", "false");
  opened = null;
}

function leaveDetails() {
  opened?.button.focus();
  closeDetails();
}

// Without a cell, the panel is about the GPU.
function toggleDetails(button, host, gpu, clicked) {
  const cell = gpu.error ? undefined : clicked; // A dead GPU's one cell has nothing of its own to tell.
  const wasOpen = opened?.button === button;
  closeDetails();
  if (wasOpen) return;
  const what = cell ? [cell.whole ? "whole GPU" : cell.profile ?? button.textContent, cell.name] : [gpu.model];
  const title = [host.name, `GPU ${gpu.index ?? gpu.pci}`, ...what].filter(Boolean).join(" / ");
  const rows = (cell ? cellRows(cell) : gpuRows(gpu)).filter(([, value]) => value);
  const terms = rows.flatMap(([label, value]) => [
    element("dt", {}, label),
    ...[value].flat().map((line) => element("dd", {}, line)),
  ]);
  const panel = element(
    "div",
    { id: "details", tabIndex: -1, role: "group", ariaLabel: title },
    element("h3", {}, title),
    element("dl", {}, ...terms),
    element("button", { className: "action close", onclick: leaveDetails }, "Close"),
  );
  gpu.element.append(panel);
  button.setAttribute("aria-expanded", "true");
  opened = { button, panel };
  panel.focus({ preventScroll: true });
  panel.scrollIntoView({ block: "nearest" });
}
