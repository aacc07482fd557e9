// Plays a visit as a chain of short parts. A position counts the frames of the whole visit from 0.
const player = document.getElementById("player");
const parts = JSON.parse(player.dataset.parts);
const slider = document.getElementById("position");
const play = document.getElementById("play");
const state = document.getElementById("state");
let [video, spare] = player.querySelectorAll("video"); // the spare one loads the part that is needed next
let wanted = 0; // the position that is on screen, or is being sought
let seeking = false;
let playing = false;

let total = 0;
for (const part of parts) {
  part.offset = total;
  part.count = part.last - part.first + 1;
  total += part.count;
}
slider.max = total - 1;

const partAt = position => parts.findLast(part => part.offset <= position);

function next(element, name) {
  return new Promise((resolve, reject) => {
    element.addEventListener(name, resolve, { once: true });
    element.addEventListener("error", reject, { once: true });
  });
}

function load(element, part) {
  if (element.loadedPart === part && !element.error) return;
  element.loadedPart = part;
  element.src = `${player.dataset.clip}?${new URLSearchParams({ file: part.file, from: part.first })}`;
}

// The forms and the address always name the frame that is on screen.
function show(position) {
  const part = partAt(position);
  const frame = part.first + position - part.offset;
  const time = part.start + ((part.end - part.start) * (frame - part.first)) / Math.max(part.count - 1, 1);
  for (const label of document.querySelectorAll(".frame")) label.textContent = frame;
  for (const input of document.querySelectorAll("input[name=frame]")) input.value = frame;
  for (const input of document.querySelectorAll("input[name=file]")) input.value = part.file;
  for (const other of document.querySelectorAll("[data-start]")) {
    other.hidden = time < other.dataset.start - 0.5 || time > +other.dataset.end + 0.5;
  }
  const alone = document.getElementById("alone");
  if (alone) alone.hidden = !!document.querySelector("[data-start]:not([hidden])");
  document.getElementById("elapsed").textContent = (time - parts[0].start).toFixed(1);
  slider.value = position;
  slider.ariaValueText = `frame ${frame}`;
  if (!playing) history.replaceState(null, "", `#${new URLSearchParams({ file: part.file, frame })}`);
}

async function seek(position) {
  wanted = Math.min(Math.max(position, 0), total - 1);
  if (seeking) return;
  seeking = true;
  player.ariaBusy = "true";
  const slow = setTimeout(() => (state.textContent = "Loading…"), 300);
  try {
    let reached;
    while (reached !== wanted) {
      reached = wanted;
      const part = partAt(reached);
      const target = video.loadedPart === part ? video : spare;
      load(target, part);
      if (target.readyState < target.HAVE_CURRENT_DATA) await next(target, "loadeddata");
      target.currentTime = ((reached - part.offset + 0.5) / part.count) * target.duration;
      await next(target, "seeked");
      if (target === spare) {
        video.pause();
        [video, spare] = [spare, video];
        video.hidden = false;
        spare.hidden = true;
      }
    }
    show(reached);
    state.textContent = "";
  } catch {
    playing = false;
    state.textContent = "This part can't be played. The footage or the visit may have changed: reload the page.";
  }
  clearTimeout(slow);
  seeking = false;
  player.ariaBusy = "false";
  resume();
}

function resume() {
  play.firstChild.textContent = playing ? "Pause " : "Play ";
  if (!playing || seeking) return;
  video.playbackRate = +document.getElementById("speed").value;
  video.play().catch(() => {}); // a pause may come before it has begun
  const following = parts[parts.indexOf(video.loadedPart) + 1];
  if (following) load(spare, following);
}

function follow() {
  if (playing && !seeking) {
    const part = video.loadedPart;
    wanted = part.offset + Math.min(Math.floor((video.currentTime / video.duration) * part.count), part.count - 1);
    show(wanted);
  }
  requestAnimationFrame(follow);
}

// A paused video may be a frame off its clock, so stopping is seeking.
function stopAt(position) {
  playing = false;
  video.pause();
  seek(position);
}

function toggle() {
  if (playing) return stopAt(wanted);
  playing = true;
  seek(wanted === total - 1 ? 0 : wanted);
}

for (const element of [video, spare]) {
  element.addEventListener("click", toggle);
  element.addEventListener("ended", () => {
    if (!playing || seeking) return;
    const after = element.loadedPart.offset + element.loadedPart.count;
    after < total ? seek(after) : stopAt(after);
  });
}
play.addEventListener("click", toggle);
slider.addEventListener("input", () => stopAt(+slider.value));
document.getElementById("speed").addEventListener("change", resume);
for (const button of document.querySelectorAll("[data-step]")) {
  button.addEventListener("click", () => stopAt(wanted + +button.dataset.step));
}
addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input:not([type=range]), select")) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step) stopAt(wanted + step * (event.shiftKey ? 10 : 1));
  else if (event.key === " " && !event.target.closest("button, summary")) toggle();
  else return;
  event.preventDefault();
});

const asked = new URLSearchParams(location.hash.slice(1) || location.search);
const askedFrame = Math.round(asked.get("frame"));
const opening = parts.find(part => (asked.get("file") ?? part.file) === part.file && part.first <= askedFrame && askedFrame <= part.last);
playing = !opening && !matchMedia("(prefers-reduced-motion)").matches;
seek(opening ? opening.offset + askedFrame - opening.first : 0);
follow();
