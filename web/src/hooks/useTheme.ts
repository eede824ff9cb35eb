import { useEffect, useMemo, useState } from "preact/hooks";
import { type Palette, readPalette } from "../render/palette";

type Theme = "light" | "dark";

/** The theme belongs to the viewer and not to the view, so it is kept in the browser and stays out of links. */
const STORAGE_KEY = "stackwell.theme";
const systemPrefersDark = matchMedia("(prefers-color-scheme: dark)");

/** Follows the system's theme until it is toggled. Gives the colours that canvases need. */
export function useTheme(): [Palette, toggle: () => void] {
  const [theme, setTheme] = useState(preferredTheme);

  useEffect(() => {
    const follow = () => setTheme(preferredTheme());
    systemPrefersDark.addEventListener("change", follow);
    return () => systemPrefersDark.removeEventListener("change", follow);
  }, []);

  const palette = useMemo(() => {
    document.documentElement.dataset.theme = theme;
    return readPalette();
  }, [theme]);

  function toggle() {
    const next = theme === "dark" ? "light" : "dark";
    setTheme(next);
    withStorage((storage) =>
      next === systemTheme() ? storage.removeItem(STORAGE_KEY) : storage.setItem(STORAGE_KEY, next),
    );
  }

  return [palette, toggle];
}

function systemTheme(): Theme {
  return systemPrefersDark.matches ? "dark" : "light";
}

function preferredTheme(): Theme {
  const chosen = withStorage((storage) => storage.getItem(STORAGE_KEY));
  return chosen === "light" || chosen === "dark" ? chosen : systemTheme();
}

/** A browser may forbid storage. The choice then lasts as long as the page. */
function withStorage<T>(action: (storage: Storage) => T): T | undefined {
  try {
    return action(localStorage);
  } catch {
    return undefined;
  }
}
