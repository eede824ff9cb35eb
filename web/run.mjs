// Runs TypeScript on Node 18, which cannot load it: node web/run.mjs [--test] FILE...
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const nodeOptions = process.argv.slice(2).filter((argument) => argument.startsWith("--"));
const sources = process.argv.slice(2).filter((argument) => !argument.startsWith("--"));
if (sources.length === 0) {
  console.error("usage: node web/run.mjs [--test] FILE...");
  process.exit(2);
}

// The output stays below the root, where Node finds the packages that are left out of the bundle.
const { metafile } = await build({
  entryPoints: sources,
  outbase: root,
  outdir: join(root, "build", "node"),
  bundle: true,
  packages: "external",
  platform: "node",
  format: "esm",
  target: "node18",
  sourcemap: "inline",
  metafile: true,
  logLevel: "warning",
}).catch(() => process.exit(1)); // esbuild has already printed the errors.

if (nodeOptions.includes("--test")) {
  nodeOptions.push("--test-reporter=spec");
}
const scripts = Object.keys(metafile.outputs);
const { status } = spawnSync(process.execPath, ["--enable-source-maps", ...nodeOptions, ...scripts], {
  stdio: "inherit",
});
process.exit(status ?? 1);
