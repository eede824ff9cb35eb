/** A call tree as the rows of a table. */
import type { Rooted } from "./detail";
import { type Path, pathOf, startsWith, stepTo } from "./path";
import { ROOT, type Tree } from "./tree";

export interface TreeRow {
  /** The node's path, joined by dots. A row for the callees that were left out has its parent's, and a "+". */
  key: string;
  tree: Tree;
  node: number;
  depth: number;
  isRest: boolean;
  canOpen: boolean;
  isOpen: boolean;
}

/** A table opens along its heaviest path for as long as that holds this share of where it began. */
const OPEN_SHARE = 0.1;

export function heaviestPath(tree: Tree, top = ROOT): Path {
  let node = top;
  while (tree.end(node) > node + 1 && tree.total(node + 1) >= tree.total(top) * OPEN_SHARE) {
    node++;
  }
  return pathOf(tree, node);
}

/** A path in `open` stands for every row on it. The root's stands for none, and keeps the list from being empty. */
export function withOpen(open: readonly Path[], path: Path, isOpen: boolean): Path[] {
  if (isOpen) {
    const isAlready = open.some((other) => startsWith(other, path));
    return isAlready ? [...open] : [...open.filter((other) => !startsWith(path, other)), path];
  }
  const others = open.filter((other) => !startsWith(other, path));
  return withOpen(others, path.slice(0, -1), true);
}

/**
 * The rows in view, and the keys of the open ones that have callees left out. `details` holds answers for those: each
 * is rooted at its row, and stands in for the subtree.
 */
export function treeRows(whole: Tree, open: readonly Path[], details: ReadonlyMap<string, Rooted>) {
  const rows: TreeRow[] = [];
  const cutKeys: string[] = [];
  const pending: (TreeRow & { paths: readonly Path[] })[] = [];

  function addChildren(key: string, source: Rooted, depth: number, paths: readonly Path[]) {
    const isCut = key !== "" && source.tree.omitted(source.root) > 0;
    const detail = isCut ? details.get(key) : undefined;
    const { tree, root } = detail && detail.tree.depth(detail.root) === depth ? detail : source;
    if (isCut) {
      cutKeys.push(key);
    }
    if (tree.omitted(root) > 0) {
      pending.push({ key: `${key}+`, tree, node: root, depth, isRest: true, canOpen: false, isOpen: false, paths });
    }
    for (const node of [...tree.children(root)].reverse()) {
      const step = stepTo(tree, node);
      const below = paths.filter((path) => path[depth] === step);
      const canOpen = tree.end(node) > node + 1 || tree.omitted(node) > 0;
      const isOpen = canOpen && below.length > 0;
      pending.push({
        key: key ? `${key}.${step}` : step,
        tree,
        node,
        depth,
        isRest: false,
        canOpen,
        isOpen,
        paths: below,
      });
    }
  }

  addChildren("", { tree: whole, root: ROOT }, 0, open);
  for (let row = pending.pop(); row !== undefined; row = pending.pop()) {
    rows.push(row);
    if (row.isOpen) {
      addChildren(row.key, { tree: row.tree, root: row.node }, row.depth + 1, row.paths);
    }
  }
  return { rows, cutKeys };
}
