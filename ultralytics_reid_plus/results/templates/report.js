// Turns the ticked answers into a `reidplus correct` command for the folder that this page is in.
const path = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "");
const folder = /^\/[A-Za-z]:/.test(path) ? `"${path.slice(1)}"` : `'${path.replaceAll("'", "'\\''")}'`;
function showCommand() {
  const ticked = [...document.querySelectorAll("#questions input:checked")].filter(input => input.value);
  const answers = ticked.map(input => `${input.name}=${input.value}`).join(" ");
  const command = `reidplus correct ${folder} answer ${answers}`;
  document.getElementById("command").textContent = answers ? command : "Tick some answers to get the command.";
}
addEventListener("change", showCommand);
addEventListener("pageshow", showCommand);
