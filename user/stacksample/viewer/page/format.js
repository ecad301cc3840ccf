/* Times, amounts and shares as text. Times are Unix milliseconds, shown in the browser's zone. */

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @typedef {{from: number, to: number}} Span */

/** Some files have no dates, and their times are counted from the first sample. */
export const clock = { isElapsed: false };

const WEEKDAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

/** @param {number} value @param {number} digits */
function padded(value, digits = 2) {
    return String(value).padStart(digits, "0");
}

/** What to take from a time to get the local one. @param {number} time */
export function zoneOffset(time) {
    return clock.isElapsed ? 0 : new Date(time).getTimezoneOffset() * MINUTE;
}

/** @param {number} time */
export function formatDay(time) {
    const date = new Date(time);
    return `${WEEKDAYS[date.getDay()]} ${date.getDate()} ${MONTHS[date.getMonth()]}`;
}

/** The time of day, with as many figures as `step` calls for.
 * @param {number} time @param {number} step */
export function formatClock(time, step) {
    const date = new Date(time);
    const [hours, minutes] = [Math.floor(time / HOUR), date.getUTCMinutes()];
    let text = !clock.isElapsed ? `${padded(date.getHours())}:${padded(date.getMinutes())}` :
        hours ? `${hours}:${padded(minutes)}` : String(minutes);
    if (step % MINUTE || clock.isElapsed)
        text += `:${padded(date.getUTCSeconds())}`;
    if (step % SECOND)
        text += `.${padded(date.getMilliseconds(), 3)}`.slice(0, step % 100 ? 4 : 2);
    return text;
}

/** @param {Span} span */
export function formatSpan({ from, to }) {
    const step = [MINUTE, SECOND, 100].find((unit) => from % unit === 0 && to % unit === 0) ?? 1;
    if (clock.isElapsed)
        return `${formatClock(from, step)} – ${formatClock(to, step)}`;
    const lastDay = formatDay(to) === formatDay(from) ? "" : `${formatDay(to)} `;
    return `${formatDay(from)} ${formatClock(from, step)} – ${lastDay}${formatClock(to, step)}`;
}

/** @param {number} time */
export function formatZone(time) {
    const minutes = -new Date(time).getTimezoneOffset();
    const size = Math.abs(minutes);
    const offset = `${padded(Math.floor(size / 60))}:${padded(size % 60)}`;
    return minutes ? `UTC${minutes < 0 ? "−" : "+"}${offset}` : "UTC";
}

/** Three significant figures, or a whole number. @param {number} value */
export function formatNumber(value) {
    return value >= 100 ? Math.round(value).toLocaleString("en") : String(+value.toPrecision(3));
}

/** @param {number} ms */
export function formatDuration(ms) {
    /** @type {[number, number, string][]} */
    const units = [[2 * DAY, DAY, "d"], [HOUR, HOUR, "h"], [MINUTE, MINUTE, "min"],
        [SECOND, SECOND, "s"], [1, 1, "ms"]];
    const [, size, name] = units.find(([least]) => ms >= least) ?? [0, 0.001, ms ? "µs" : "s"];
    return `${formatNumber(ms / size)} ${name}`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
    const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
    return `${formatNumber(bytes / 1024 ** power)} ${["", "Ki", "Mi", "Gi", "Ti"][power]}B`;
}

/** @param {number} share */
export function formatShare(share) {
    return share > 0 && share < 0.00005 ? "<0.01%" : `${(share * 100).toFixed(2)}%`;
}

/** In percentage points. @param {number} change */
export function formatChange(change) {
    const size = Math.abs(change * 100).toFixed(2);
    return Number(size) ? `${change < 0 ? "−" : "+"}${size}` : size;
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
    return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
