/* Zooming and searching in the flame graphs that svg.c writes. */
(() => {
    const WIDTH = 1200;
    const MARGIN = 10;
    const LETTER_WIDTH = 7.25;
    /** Positions are written with nine figures. */
    const SLACK = 1e-8;

    const details = /** @type {HTMLElement} */ (document.getElementById("details"));
    /** In preorder. */
    const frames = Array.from(document.querySelectorAll("#frames > g"), (group) => {
        const [title, rect, label] = group.children;
        const [start, share, after, before] =
            (group.getAttribute("data-at") ?? "").split(" ").map(Number);
        const text = title.textContent ?? "";
        const name = text.slice(0, text.lastIndexOf(" ("));
        const y = Number(rect.getAttribute("y"));
        return { group, rect, label, text, name, start, share, after, before, y };
    });
    let sought = "";

    /** @param {string} id @param {string} className @param {number} x @param {number} y */
    function addText(id, className, x, y) {
        const text = document.createElementNS("http://www.w3.org/2000/svg", "text");
        for (const [name, value] of Object.entries({ id, class: className, x, y }))
            text.setAttribute(name, String(value));
        text.setAttribute("text-anchor", "end");
        details.after(text);
        return text;
    }

    /** @param {(typeof frames)[number]} target */
    function zoom(target) {
        const scale = (WIDTH - 2 * MARGIN) / target.share;
        for (const frame of frames) {
            const start = Math.max(frame.start, target.start);
            const end = Math.min(frame.start + frame.share, target.start + target.share);
            frame.group.classList.toggle("hidden", end - start < SLACK);
            frame.group.classList.toggle("above", frame.y > target.y);
            if (end - start < SLACK)
                continue;
            const [x, width] = [MARGIN + (start - target.start) * scale, (end - start) * scale];
            const room = Math.floor((width - 6) / LETTER_WIDTH);
            const letters = room < 3 ? [] : Array.from(frame.name);
            frame.rect.setAttribute("x", x.toFixed(2));
            frame.rect.setAttribute("width", width.toFixed(2));
            frame.label.setAttribute("x", (x + 3).toFixed(2));
            frame.label.textContent = letters.length > Math.max(room, 0) ?
                `${letters.slice(0, room - 1).join("")}…` : letters.join("");
        }
        reset.textContent = target === frames[0] ? "" : "Reset zoom";
    }

    /** @param {number} amount */
    function formatAmount(amount) {
        const unit = details.getAttribute("data-unit") ?? "%";
        if (unit === "%")
            return `${(100 * amount).toFixed(2)}%`;
        if (!unit.startsWith("B"))
            return `${Number(amount.toPrecision(6))}${unit}`;
        const power = Math.min(4, Math.floor(Math.log2(Math.max(1, amount)) / 10));
        return `${(amount / 1024 ** power).toFixed(power && 1)} ` +
            `${["", "Ki", "Mi", "Gi", "Ti"][power]}${unit}`;
    }

    /** @param {string} text */
    function search(text) {
        const lower = text.toLowerCase();
        let [after, before, countedUntil] = [0, 0, 0];
        sought = text;
        for (const frame of frames.filter(({ group }) => !group.hasAttribute("data-thread"))) {
            const isMatch = Boolean(text) && frame.name.toLowerCase().includes(lower);
            frame.group.classList.toggle("lit", isMatch);
            if (isMatch && frame.start > countedUntil - SLACK) {
                after += frame.after;
                before += frame.before;
                countedUntil = frame.start + frame.share;
            }
        }
        const shares = (details.hasAttribute("data-compares") ? [before, after] : [after])
            .map(formatAmount).join(" to ");
        // Frames too narrow to draw cannot be searched.
        const bound = details.hasAttribute("data-whole") ? "" : "at least ";
        matched.textContent = text ? `Matched: ${bound}${shares}` : "";
    }

    function ask() {
        search(prompt("Highlight the functions whose names contain:", sought) ?? sought);
    }

    if (!frames.length)
        return;
    // One deep stack can fill the first screen, so start at the root, and keep the controls there.
    addEventListener("load", () => scrollTo(0, document.documentElement.scrollHeight));
    const controlsY = Number(details.getAttribute("y")) + 22;
    const reset = addText("reset", "button", WIDTH - MARGIN - 90, controlsY);
    const find = addText("search", "button", WIDTH - MARGIN, controlsY);
    const matched = addText("matched", "note", WIDTH - MARGIN - 190, controlsY);
    find.textContent = "Search (/)";
    find.addEventListener("click", ask);
    reset.addEventListener("click", () => zoom(frames[0]));
    for (const frame of frames) {
        frame.group.addEventListener("click", () => zoom(frame));
        frame.group.addEventListener("mouseenter", () => details.replaceChildren(frame.text));
        frame.group.addEventListener("mouseleave", () => details.replaceChildren());
    }
    addEventListener("keydown", (event) => {
        if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
            event.preventDefault();
            ask();
        } else if (event.key === "Escape") {
            search("");
            zoom(frames[0]);
        }
    });
})();
