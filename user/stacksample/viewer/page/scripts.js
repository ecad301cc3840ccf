/* A profile without the native frames around and under a script's. */
import { KIND, Tree, Weights } from "./tree.js";

/** @typedef {import("./source.js").Profile} Profile */
/** @typedef {{frame: number, children: Map<number, Branch>, nodes: number[]}} Branch */

/** @param {Profile} profile */
export function hasScripts({ tree, after, before }) {
    return tree.runtimes.some(
        (runtime, frame) => runtime && (after.frameTotal[frame] || before?.frameTotal[frame]));
}

/** @param {Branch} parent @param {number} frame */
function branchOf(parent, frame) {
    /** @type {Branch} */
    const child = parent.children.get(frame) ?? { frame, children: new Map(), nodes: [] };
    parent.children.set(frame, child);
    return child;
}

/** Each branch lists the nodes that end in it. A stack with no script in it stays whole.
 * @param {Profile} profile */
function regroup({ tree, after, before }) {
    /** @type {Branch} */
    const root = { frame: 0, children: new Map(), nodes: [] };
    /** For each depth of the path so far: where it is with all its frames, and with only some. */
    const path = [{ whole: root, kept: root, isInScript: false }];
    for (let node = 1; node < tree.size;) {
        if (!after.total[node] && !before?.total[node]) {
            node = tree.end[node];
            continue;
        }
        const [frame, above] = [tree.frame[node], path[tree.depth[node] - 1]];
        const isInScript = above.isInScript || Boolean(tree.runtimes[frame]);
        const isKept = tree.runtimes[frame] || tree.kinds[frame] === KIND.thread ||
            tree.kinds[frame] === KIND.marker;
        const kept = isKept ? branchOf(above.kept, frame) : above.kept;
        const whole = isInScript ? kept : branchOf(above.whole, frame);
        path[tree.depth[node]] = { whole, kept, isInScript };
        whole.nodes.push(node++);
    }
    return root;
}

/** @param {Profile} profile @returns {Profile} */
export function onlyScripts(profile) {
    const { names, kinds, modules, runtimes } = profile.tree;
    /** @type {{branch: Branch, depth: number}[]} */
    const order = [];
    const pending = [{ branch: regroup(profile), depth: 0 }];
    for (let next; (next = pending.pop());) {
        const children = [...next.branch.children.values()];
        order.push(next);
        for (const branch of children.sort((a, b) => (names[a.frame] < names[b.frame] ? 1 : -1)))
            pending.push({ branch, depth: next.depth + 1 });
    }
    const tree = new Tree({ names, kinds, modules, runtimes,
        frame: order.map(({ branch }) => branch.frame), depth: order.map(({ depth }) => depth) });
    /** @param {Weights} weights */
    const moved = ({ self, unit, scale }) => Object.assign(new Weights(tree, Float64Array.from(
        order, ({ branch }) => branch.nodes.reduce((sum, node) => sum + self[node], 0)), unit),
    { scale });
    return { ...profile, tree, after: moved(profile.after),
        before: profile.before && moved(profile.before) };
}
