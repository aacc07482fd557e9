// Plays both sides of a question together. The browser's own controls would cover the boxes.
const videos = [...document.querySelectorAll(".side video")];
const button = document.getElementById("play-both");

function toggle() {
  const paused = videos.every(video => video.paused);
  for (const video of videos) paused ? video.play().catch(() => {}) : video.pause();  // a pause may interrupt loading
  button.firstChild.textContent = paused ? "Pause " : "Play ";
}

if (videos.length) {
  button.hidden = false;
  for (const element of [button, ...videos]) element.addEventListener("click", toggle);
}
