// Moving about by keyboard. Tab reaches everything too, but a fleet has thousands of stops.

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

function keyTarget({ key, target }, filterBox) {
  if (target === filterBox) return key === "Enter" || key === "ArrowDown" ? firstMatchOf(shownRows()[0]) : null;
  if (key === "/") return filterBox;
  return key.startsWith("Arrow") && target.matches(".name, .present > button") ? neighbour(target, key) : null;
}

function listenToKeys(filterBox) {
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
