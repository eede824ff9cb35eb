import { createHash } from "node:crypto";
import { type Frame, Tree } from "../src/model/tree";

interface Draft {
  self: number;
  total: number;
  children: Map<string, Draft>;
}

export function frameNamed(name: string, module = "app", kind = "native"): Frame {
  return { id: createHash("sha256").update(name).digest("hex").slice(0, 16), name, module, kind };
}

/**
 * Builds a tree as the server would, from stacks such as `{"main;parse": 3}`. "libz`inflate" names a module. Nodes that
 * weigh less than `least` are cut.
 */
export function treeOf(stacks: Record<string, number>, least = 0): Tree {
  const root: Draft = { self: 0, total: 0, children: new Map() };
  for (const [stack, weight] of Object.entries(stacks)) {
    let draft = root;
    draft.total += weight;
    for (const name of stack.split(";")) {
      const child = draft.children.get(name) ?? { self: 0, total: 0, children: new Map() };
      draft.children.set(name, child);
      child.total += weight;
      draft = child;
    }
    draft.self += weight;
  }

  const frames: Frame[] = [];
  const nodes = [{ parent: -1, frame: -1, draft: root }];
  function addChildren(parent: number, draft: Draft) {
    for (const [label, child] of [...draft.children].sort(([, a], [, b]) => b.total - a.total)) {
      if (child.total < least) {
        break;
      }
      const [name = "", module] = label.split("`").reverse();
      nodes.push({ parent, frame: frames.push(frameNamed(name, module)) - 1, draft: child });
      addChildren(nodes.length - 1, child);
    }
  }
  addChildren(0, root);

  return new Tree(frames, {
    parent: nodes.map(({ parent }) => parent),
    frame: nodes.map(({ frame }) => frame),
    self: nodes.map(({ draft }) => draft.self),
    total: nodes.map(({ draft }) => draft.total),
    samples: nodes.map(({ draft }) => draft.total),
  });
}

/** The first node with this name. */
export function nodeNamed(tree: Tree, name: string): number {
  for (let node = 0; node < tree.size; node++) {
    if (tree.frame(node).name === name) {
      return node;
    }
  }
  throw new Error(`no node is named ${name}`);
}

/** Up to 200 stacks over few names, so that prefixes are shared and functions recurse. */
export function randomStacks(seed: number): Record<string, number> {
  let state = seed;
  function below(limit: number): number {
    state = (state * 48271) % 2147483647;
    return state % limit;
  }

  const stacks: Record<string, number> = {};
  for (let count = 1 + below(200); count > 0; count--) {
    const names = Array.from({ length: 1 + below(8) }, () => `f${below(5)}`);
    stacks[names.join(";")] = 1 + below(1000);
  }
  return stacks;
}

export const SEEDS = Array.from({ length: 30 }, (_, index) => index + 1);
