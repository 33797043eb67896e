for (const frame of document.querySelectorAll(".frame:has(input)")) {
  const slider = frame.querySelector("input");
  const show = () => frame.style.setProperty("--split", `${slider.value}%`);
  const follow = (event) => {
    const box = frame.getBoundingClientRect();
    slider.value = (100 * (event.clientX - box.left)) / box.width;
    show();
  };
  slider.addEventListener("input", show);
  frame.addEventListener("pointerdown", (event) => {
    frame.setPointerCapture(event.pointerId);
    if (event.pointerType === "mouse") follow(event); // a finger may only mean to scroll
  });
  frame.addEventListener("pointermove", (event) => {
    if (frame.hasPointerCapture(event.pointerId)) follow(event);
  });
  frame.addEventListener("pointerup", (event) => {
    follow(event);
    slider.focus({ preventScroll: true });
  });
  show();
}
