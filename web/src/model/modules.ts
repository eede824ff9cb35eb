import type { Frame, Tree } from "./tree";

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

/** The self weight of each module at or below `zoom`, heaviest first. */
export function weighModules(tree: Tree, zoom: number): ModuleWeight[] {
  const modules = new Map<string, ModuleWeight>();
  for (let node = Math.max(zoom, 1); node < tree.end(zoom); node++) {
    if (tree.self(node) === 0) {
      continue;
    }
    const frame = tree.frame(node);
    const name = moduleName(frame);
    const entry = modules.get(name) ?? { name, frame, weight: 0 };
    entry.weight += tree.self(node);
    modules.set(name, entry);
  }
  return [...modules.values()].sort((a, b) => b.weight - a.weight);
}
