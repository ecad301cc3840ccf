/*
 * A call tree in flat arrays, in preorder with node 0 as the root. Everything about a range is a
 * pass or two over them, which keeps the page fluid with a million nodes.
 */

/** As in calltree.h. */
export const KIND = { user: 0, kernel: 1, jit: 2, inlined: 3, marker: 4, thread: 5, script: 6 };

/**
 * A tree as the program sends it. `names` have their _[k] and so on.
 * @typedef {object} TreeData
 * @property {string[]} names
 * @property {number[]} kinds
 * @property {string[]} modules
 * @property {string[]} runtimes
 * @property {number[]} frame for each node, an index into the four above
 * @property {number[]} depth for each node
 */

/**
 * What a value of 1 stands for.
 * @typedef {object} Unit
 * @property {"time" | "bytes" | "count"} unit
 * @property {number} unitNs for time
 * @property {boolean} isSamples
 * @property {string} measure another tool's name for it
 */

/** FNV-1a. @param {string} text */
export function hashText(text) {
    let hash = 0x811c9dc5;
    for (let i = 0; i < text.length; i++)
        hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
    return hash >>> 0;
}

export class Tree {
    /** @param {TreeData} data */
    constructor(data) {
        this.names = data.names;
        this.kinds = data.kinds;
        this.modules = data.modules;
        this.runtimes = data.runtimes;
        this.frame = Uint32Array.from(data.frame);
        this.depth = Uint32Array.from(data.depth);
        this.size = this.frame.length;
        this.parent = new Uint32Array(this.size);
        /** The node after each node's last descendant. */
        this.end = new Uint32Array(this.size);
        this.nameHash = Uint32Array.from(this.names, hashText);
        /** Names a node in the URL, in a way that lasts from one range's tree to the next. */
        this.pathHash = new Uint32Array(this.size);

        const path = [0];
        for (let node = 1; node < this.size; node++) {
            const parent = path[this.depth[node] - 1];
            path[this.depth[node]] = node;
            this.parent[node] = parent;
            this.pathHash[node] =
                Math.imul(this.pathHash[parent], 0x01000193) + this.nameHash[this.frame[node]];
        }
        for (let node = this.size - 1; node >= 0; node--) {
            this.end[node] ||= node + 1;
            this.end[this.parent[node]] ||= this.end[node];
        }
    }

    /** @param {number} frame */
    label(frame) {
        const kind = this.kinds[frame];
        const hasSuffix = kind >= KIND.kernel && kind <= KIND.inlined;
        return hasSuffix ? this.names[frame].slice(0, -4) : this.names[frame];
    }

    /** @param {number} node */
    pathKey(node) {
        return node ? `${this.depth[node]}.${this.pathHash[node].toString(36)}` : "";
    }

    /** The node with this pathKey(), or the root. @param {string} key */
    findPath(key) {
        const [depth, hash] = [parseInt(key), parseInt(key.split(".")[1], 36)];
        return Math.max(0, this.pathHash.findIndex(
            (value, node) => value === hash && this.depth[node] === depth));
    }

    /** A 1 for each function that passes. A thread's name is none.
     * @param {(frame: number) => boolean} test */
    markFunctions(test) {
        return Uint8Array.from(this.kinds,
            (kind, frame) => Number(kind !== KIND.thread && test(frame)));
    }
}

/** One range's weights on a tree. */
export class Weights {
    /** @param {Tree} tree @param {Float64Array} self @param {Unit} unit */
    constructor(tree, self, unit) {
        this.tree = tree;
        this.unit = unit;
        this.self = self;
        this.total = self.slice();
        for (let node = tree.size - 1; node > 0; node--)
            this.total[tree.parent[node]] += this.total[node];
        this.sum = this.total[0];
        /** What level() multiplies by; for a rate, see rateScale(). */
        this.scale = this.sum && 1 / this.sum;

        this.frameSelf = new Float64Array(tree.names.length);
        this.frameTotal = new Float64Array(tree.names.length);
        // A recursive function counts once: not again until its outermost call has ended.
        const countedUntil = new Uint32Array(tree.names.length);
        for (let node = 1; node < tree.size; node = this.total[node] ? node + 1 : tree.end[node]) {
            const frame = tree.frame[node];
            this.frameSelf[frame] += self[node];
            if (node >= countedUntil[frame]) {
                this.frameTotal[frame] += this.total[node];
                countedUntil[frame] = tree.end[node];
            }
        }
    }

    /** As `frameSelf`, with time in the kernel given to the function that entered it, if any. */
    frameSelfWithKernel() {
        const { frame, parent, kinds, end, size } = this.tree;
        const sums = new Float64Array(this.frameSelf.length);
        /** The innermost frame of user code at or above each node, or 0. */
        const caller = new Uint32Array(size);
        for (let node = 1; node < size; node = this.total[node] ? node + 1 : end[node]) {
            const kind = kinds[frame[node]];
            const isUserCode = kind !== KIND.kernel && kind !== KIND.marker && kind !== KIND.thread;
            caller[node] = isUserCode ? frame[node] : caller[parent[node]];
            sums[(kind === KIND.kernel && caller[node]) || frame[node]] += this.self[node];
        }
        return sums;
    }

    /** A weight as it is shown and compared: a share, or a rate. @param {number} weight */
    level(weight) {
        return weight * this.scale;
    }

    /**
     * The weight of the stacks that hold a marked frame, and its parts by the calling frame.
     * @param {Uint8Array} marked
     */
    match(marked) {
        const { frame, parent, end, size } = this.tree;
        /** @type {Map<number, number>} */
        const callers = new Map();
        let weight = 0;
        for (let node = 1; node < size;) {
            const total = this.total[node];
            const isMatch = total > 0 && marked[frame[node]] > 0;
            if (isMatch) {
                const caller = frame[parent[node]];
                callers.set(caller, (callers.get(caller) ?? 0) + total);
                weight += total;
            }
            node = isMatch || !total ? end[node] : node + 1;
        }
        return { weight, callers };
    }

    /** Folded text, a line at a time, spelled as export/folded_write.c spells it. */
    foldedLines() {
        const { names, kinds, frame, depth, end, size } = this.tree;
        const spelled = names.map((name, i) => {
            const field = name.replaceAll(";", ":");
            return kinds[i] === KIND.thread ? field : field.replace(/ ([\d.]*)$/, "_$1");
        });
        const lines = [];
        const prefixes = [""];
        // What rounding takes from one line goes to the next, so that the total stays true.
        let owed = 0;
        for (let node = 1; node < size; node = this.total[node] ? node + 1 : end[node]) {
            const stack = prefixes[depth[node] - 1] + spelled[frame[node]];
            const count = this.self[node] && Math.round(owed + this.self[node]);
            owed += this.self[node] - count;
            prefixes[depth[node]] = `${stack};`;
            if (count > 0)
                lines.push(`${stack} ${count}\n`);
        }
        return lines;
    }
}
