// Without this script every view is shown, one below another.
document.documentElement.classList.add("scripted");

for (const tabs of document.querySelectorAll(".tabs")) {
  const buttons = tabs.querySelectorAll(".switch button");
  const views = tabs.querySelectorAll(".view");
  buttons.forEach((button, chosen) => button.addEventListener("click", () => {
    buttons.forEach((other, number) => other.setAttribute("aria-pressed", number === chosen));
    views.forEach((view, number) => view.classList.toggle("current", number === chosen));
  }));
}

for (const button of document.querySelectorAll(".focus button")) {
  button.addEventListener("click", () => {
    const figure = button.closest("figure");
    const isOn = button.getAttribute("aria-pressed") === "false";
    for (const other of figure.querySelectorAll(".focus button")) {
      other.setAttribute("aria-pressed", isOn && other === button);
    }
    for (const line of figure.querySelectorAll("[data-family]")) {
      line.classList.toggle("dimmed", isOn && line.dataset.family !== button.value);
    }
  });
}
