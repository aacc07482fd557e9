// Draws one place at a time on a camera's picture. Points are in that picture's pixels.
const scene = document.getElementById("scene");
const editor = document.getElementById("editor");
const state = document.getElementById("state");
const cursor = document.getElementById("cursor");
const fields = editor.elements;
const { width, height } = scene.viewBox.baseVal;
const HINTS = {
  line: "Click the two ends of the line.",
  zone: "Click the corners of the zone, in order.",
  ruler: "Click the two ends of something on the ground whose length you know.",
};
let points = [];
let dragged = null; // the index of the point that follows the pointer
let aim = [Math.round(width / 2), Math.round(height / 2)]; // where Enter puts a point
let sending = false;

const inside = ([x, y]) => [Math.round(Math.min(Math.max(x, 0), width)), Math.round(Math.min(Math.max(y, 0), height))];
const screenPixel = () => 1 / scene.getScreenCTM().a;
const complete = () => points.length >= (fields.kind.value === "zone" ? 3 : 2);

function draw() {
  const kind = fields.kind.value;
  const outline = kind === "zone" && complete() ? [...points, points[0]] : points;
  for (const line of scene.querySelectorAll("#draft polyline")) line.setAttribute("points", outline.join(" "));
  document.getElementById("corners").setAttribute("d", points.map(point => `M${point}h0`).join(""));
  scene.style.setProperty("--pixel", `${screenPixel()}px`);
  cursor.setAttribute("d", `M${aim[0]},0V${height}M0,${aim[1]}H${width}`);
  const steep = complete() && Math.abs(points[1][1] - points[0][1]) > Math.abs(points[1][0] - points[0][0]);
  const shown = { line: complete() ? (steep ? ["left", "right"] : ["up", "down"]) : [], zone: [], ruler: ["metres"] }[kind];
  for (const name of ["left", "right", "up", "down", "metres"]) {
    fields[name].disabled = fields[name].parentNode.hidden = !shown.includes(name);
  }
  fields.points.value = JSON.stringify(points);
  document.getElementById("hint").textContent = complete() ? "Drag a point to move it. Then name the place and save it." : HINTS[kind];
}

// A line that has both its ends takes no third: the nearer end moves.
function put(point) {
  const distances = points.map(([x, y]) => Math.hypot(x - point[0], y - point[1]));
  const nearest = Math.min(...distances);
  const full = fields.kind.value !== "zone" && complete();
  const index = full || nearest < 14 * screenPixel() ? distances.indexOf(nearest) : points.length;
  points[index] = point;
  draw();
  return index;
}

function pointed(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(scene.getScreenCTM().inverse());
  return inside([x, y]);
}

scene.addEventListener("pointerdown", event => {
  if (event.button) return;
  scene.setPointerCapture(event.pointerId);
  dragged = put(pointed(event));
});
scene.addEventListener("pointermove", event => {
  if (dragged === null) return;
  const point = pointed(event);
  // A line can also be drawn in one stroke.
  if (points.length === 1 && fields.kind.value !== "zone") {
    if (Math.hypot(point[0] - points[0][0], point[1] - points[0][1]) < 14 * screenPixel()) return;
    dragged = 1;
  }
  points[dragged] = point;
  draw();
});
scene.addEventListener("lostpointercapture", () => (dragged = null));
scene.addEventListener("keydown", event => {
  const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const step = event.shiftKey ? 1 : Math.ceil(Math.max(width, height) / 40);
  if (way) aim = inside([aim[0] + step * way[0], aim[1] + step * way[1]]);
  else if (event.key === "Enter" || event.key === " ") put(aim);
  else if (event.key === "Backspace") points.pop();
  else return;
  event.preventDefault();
  draw();
});
addEventListener("resize", draw);

function edit(place) {
  editor.reset();
  fields.old.value = fields.name.value = place.name;
  fields.kind.value = place.kind;
  fields.metres.value = place.metres ?? "";
  for (const [way, name] of Object.entries(place.directions)) fields[way].value = name;
  points = place.points;
  for (const shape of scene.querySelectorAll("[data-name]")) shape.classList.toggle("edited", shape.dataset.name === place.name);
  state.hidden = true;
  draw();
}

for (const button of document.querySelectorAll("[data-place]")) {
  button.addEventListener("click", () => {
    edit(JSON.parse(button.dataset.place));
    fields.name.focus();
  });
}
document.getElementById("cancel").addEventListener("click", () => edit({ name: "", kind: fields.kind.value, points: [], directions: {} }));
document.getElementById("back").addEventListener("click", () => {
  points.pop();
  draw();
});
for (const radio of fields.kind) {
  radio.addEventListener("change", () => {
    if (radio.value !== "zone") points = points.slice(0, 2);
    draw();
  });
}

function say(text, refused) {
  state.hidden = false;
  state.textContent = text;
  state.classList.toggle("refused", refused);
  state.scrollIntoView({ block: "nearest" });
}

// The page stays as it is after a refusal, so that the drawing is not lost.
async function send(event) {
  event.preventDefault();
  const form = event.target;
  if (sending || (form.dataset.question && !confirm(form.dataset.question))) return;
  if (form === editor && !complete()) return say(HINTS[fields.kind.value], true);
  sending = true;
  say("Saving, and counting again…", false);
  try {
    const response = await fetch("/places", { method: "POST", body: new URLSearchParams(new FormData(form)) });
    if (response.ok) return location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    say((page.querySelector("[role=alert]") ?? page.body).textContent, true);
  } catch {
    say("Nothing was saved. Check that reidplus still runs.", true);
  }
  sending = false;
}

for (const form of document.querySelectorAll("form.place")) form.addEventListener("submit", send);
draw();
