// Keeps the parts of the live view fresh. Each asks again only after its last answer, and not while the tab is hidden.
(() => {
  const PATIENCE_MILLISECONDS = 10000;
  let pressed = false;  // a link that is replaced between press and release gets no click
  addEventListener("pointerdown", () => { pressed = true; });
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => setTimeout(() => { pressed = false; }));

  async function keepFresh(part) {
    let shown = null;

    async function refresh() {
      const have = encodeURIComponent(part.querySelector("[data-stamp]")?.dataset.stamp ?? "");
      const answer = await fetch(`${part.dataset.source}?have=${have}`, {signal: AbortSignal.timeout(PATIENCE_MILLISECONDS)});
      if (!answer.ok) throw new Error(answer.statusText);
      const html = await answer.text();
      if (!html || html === shown) return;
      const fresh = document.createElement("div");
      fresh.innerHTML = html;
      await fresh.querySelector(".scene img")?.decode();  // or the picture would flicker
      if (pressed && part.querySelector("a:hover")) return;
      const focused = part.querySelector("a:focus")?.href;
      part.replaceChildren(...fresh.childNodes);
      [...part.querySelectorAll("a")].find(link => link.href === focused)?.focus({preventScroll: true});
      shown = html;
    }

    for (;;) {
      if (!document.hidden) part.classList.toggle("stale", await refresh().then(() => false, () => true));
      await new Promise(resolve => setTimeout(resolve, Number(part.dataset.milliseconds)));
    }
  }
  document.querySelectorAll("[data-source]").forEach(keepFresh);
})();
