// Whatever changes the page's state calls redraw. The page is then drawn once, before the next frame.

let draw = () => {};
let requested = false;

/** @param {() => void} drawPage */
export function drawWith(drawPage) {
  draw = drawPage;
}

export function redraw() {
  if (requested) return;
  requested = true;
  requestAnimationFrame(() => {
    requested = false;
    draw();
  });
}
