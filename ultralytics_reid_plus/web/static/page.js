// What every view does: keyboard shortcuts, one submission at a time, and showing changes that were made elsewhere.
(() => {
  const POLL_MILLISECONDS = 2000;
  let typed = false;
  const busy = () => document.querySelector("form[aria-busy]");

  addEventListener("keydown", event => {
    const typing = event.target.closest("input, select, textarea");
    if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey || busy()) return;
    document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key.toLowerCase())}"]`)?.click();
  });

  // The second click of a double click may land on the next view, whose button is in the same place.
  addEventListener("click", event => {
    if (event.detail > 1 && event.target.closest("form[action^='/actions/'] button")) event.preventDefault();
  });
  addEventListener("submit", event => {
    if (event.defaultPrevented || !event.target.matches("[action^='/actions/']")) return;
    if (busy()) event.preventDefault();
    else event.target.setAttribute("aria-busy", "true");
  });
  addEventListener("pageshow", event => event.persisted && location.reload());
  addEventListener("input", () => { typed = true; });

  // Nothing is replaced under the user's hands. A view that is in use only says that it is out of date.
  function inUse(main) {
    return !main.hasAttribute("data-refreshes") || typed || busy() || String(getSelection())
      || main.querySelector(":focus, a:hover, button:hover, details[open]");
  }

  async function refresh() {
    const main = document.querySelector("main");
    const answer = await fetch("/version").catch(() => null);
    document.getElementById("stopped").hidden = Boolean(answer?.ok);
    if (!answer?.ok || await answer.text() === main.dataset.version) return;
    const page = inUse(main) ? null : await (await fetch(location.href)).text();
    const replace = page && !inUse(main);
    if (replace) main.replaceWith(new DOMParser().parseFromString(page, "text/html").querySelector("main"));
    document.getElementById("outdated").hidden = Boolean(replace || busy());
  }

  function poll() {
    setTimeout(() => document.hidden ? poll() : refresh().finally(poll), POLL_MILLISECONDS);
  }
  poll();
})();
