// Shows the figures at the slider's threshold. They come with the page, and are set as text, never as markup.
addEventListener("DOMContentLoaded", () => {
  const section = document.getElementById("threshold");
  const slider = section?.querySelector("input[type=range]");
  if (!slider) return;
  const cuts = JSON.parse(document.getElementById("cuts").textContent);
  const reset = section.querySelector("button");

  function show() {
    const cut = cuts[slider.value];
    for (const each of section.querySelectorAll(".value")) each.textContent = cut.threshold;
    section.querySelector(".sentence").textContent = cut.sentence;
    section.querySelectorAll(".share").forEach((cell, index) => (cell.textContent = cut.cells[index]));
    slider.ariaValueText = cut.threshold;
    reset.disabled = slider.value === slider.defaultValue;
  }

  slider.addEventListener("input", show);
  reset.addEventListener("click", () => {
    slider.value = slider.defaultValue;
    show();
  });
  // Where scripts do not run, the slider stays disabled beside the figures of the model's own threshold.
  slider.disabled = false;
  show();
});
