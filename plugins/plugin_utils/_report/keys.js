// Moving about by keyboard. Tab reaches every slice too, but a fleet has thousands of them.

const shownRows = () => Array.from(document.querySelectorAll(".host:not([hidden]) .gpu:not([hidden])"));
const stopsOf = (row) => Array.from(row.querySelectorAll(".name, .present > button"));
const firstMatchOf = (row) => row?.querySelector(".present > :not(.faded)") ?? row?.querySelector(".name");

function neighbour(button, key) {
  const row = button.closest(".gpu");
  const step = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
  if (key === "ArrowLeft" || key === "ArrowRight") return stopsOf(row)[stopsOf(row).indexOf(button) + step];
  const rows = shownRows();
  const next = rows[rows.indexOf(row) + step];
  return button.matches(".name") ? next?.querySelector(".name") : firstMatchOf(next);
}

// Up and down go by rows in a table, and otherwise do as left and right do.
function toolbarNeighbour(button, key) {
  const isForward = key === "ArrowRight" || key === "ArrowDown";
  const row = /Up|Down/.test(key) ? button.closest("tr") : null;
  const nextRow = isForward ? row?.nextElementSibling : row?.previousElementSibling;
  const buttons = Array.from(button.closest("[role=toolbar]").querySelectorAll("button"));
  return nextRow?.querySelector("button") ?? buttons[buttons.indexOf(button) + (isForward ? 1 : -1)];
}

// A toolbar is one stop for Tab: the button that last had the focus.
function makeOneStop(toolbar) {
  const buttons = toolbar.querySelectorAll("button");
  const stopAt = (chosen) => buttons.forEach((button) => (button.tabIndex = button === chosen ? 0 : -1));
  stopAt(buttons[0]);
  toolbar.addEventListener("focusin", ({ target }) => stopAt(target));
}

function keyTarget({ key, target }, filterBox) {
  if (target === filterBox) return key === "Enter" || key === "ArrowDown" ? firstMatchOf(shownRows()[0]) : null;
  if (key === "/") return filterBox;
  if (!key.startsWith("Arrow")) return null;
  if (target.matches("[role=toolbar] button")) return toolbarNeighbour(target, key);
  return target.matches(".name, .present > button") ? neighbour(target, key) : null;
}

function listenToKeys(filterBox) {
  document.querySelectorAll("[role=toolbar]").forEach(makeOneStop);
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (event.key === "Escape" && event.target !== filterBox) leaveDetails();
    const target = keyTarget(event, filterBox);
    if (!target) return;
    event.preventDefault();
    target.focus();
    if (target === filterBox) filterBox.select();
  });
}
