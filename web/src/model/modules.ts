import { type Frame, ROOT, type Tree } from "./tree";

export interface ModuleWeight {
  name: string;
  /** One of the module's frames, to take its colour from. */
  frame: Frame;
  weight: number;
}

/** The module to show for a frame. Code without one goes by its kind. */
export function moduleName(frame: Frame): string {
  return frame.module === "" ? `[${frame.kind.replaceAll("_", " ")}]` : frame.module;
}

/** The self weight of each module at or below `zoom`, heaviest first. An inverted tree has it in its first row. */
export function weighModules(tree: Tree, zoom: number, inverted = false): ModuleWeight[] {
  const modules = new Map<string, ModuleWeight>();
  function add(frame: Frame, weight: number) {
    const name = moduleName(frame);
    const entry = modules.get(name) ?? { name, frame, weight: 0 };
    entry.weight += weight;
    modules.set(name, entry);
  }

  if (inverted && zoom !== ROOT) {
    add(tree.frame(tree.lineage(zoom)[1] ?? zoom), tree.total(zoom));
  } else if (inverted) {
    for (const node of tree.children(ROOT)) {
      add(tree.frame(node), tree.total(node));
    }
  } else {
    for (let node = Math.max(zoom, 1); node < tree.end(zoom); node++) {
      add(tree.frame(node), tree.self(node));
    }
  }
  return [...modules.values()].filter(({ weight }) => weight > 0).sort((a, b) => b.weight - a.weight);
}
