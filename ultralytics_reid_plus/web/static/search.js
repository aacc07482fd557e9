// Sends a photo that is chosen, dropped or pasted, and shows the results. Only this tab keeps the photo.
const chooser = document.getElementById("photo");
const results = document.getElementById("results");
const state = document.getElementById("state");
let photo;
let latest;

function say(text, refused = false) {
  state.textContent = text;
  state.className = refused ? "notice refused" : "";
}

async function search(file, object) {
  if (!file) return;
  photo = file;
  latest?.abort();
  latest = new AbortController();
  if (object === undefined) results.replaceChildren();
  if (file.size > chooser.dataset.most) {
    return say(`The file is over ${chooser.dataset.most / 2 ** 20} MB. Choose a smaller photo.`, true);
  }
  say("Searching… The first search also loads the models.");
  try {
    const response = await fetch(`/search?object=${object ?? 0}`, { method: "POST", body: file, signal: latest.signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!response.ok) return say((page.querySelector("[role=alert]") ?? page.body).textContent, true);
    results.replaceChildren(...page.getElementById("results").childNodes);
    say("");
    results.querySelector("[aria-pressed=true]").focus();
  } catch (error) {
    if (error.name !== "AbortError") say("The photo could not be sent. Check that it is a file, and that reidplus still runs.", true);
  }
}

chooser.addEventListener("change", () => search(chooser.files[0]));
chooser.addEventListener("click", () => (chooser.value = "")); // so that the same file can be chosen again
results.addEventListener("click", event => {
  const choice = event.target.closest("button[value]");
  if (choice) search(photo, choice.value);
});
addEventListener("paste", event => search(event.clipboardData.files[0]));
addEventListener("dragover", event => event.preventDefault());
addEventListener("drop", event => {
  event.preventDefault();
  search(event.dataTransfer.files[0]);
});
