// Bundles the window into dist/, which the tray program embeds.
import { build } from "esbuild";

await build({
  entryPoints: { index: "src/index.html", main: "src/main.tsx", style: "src/styles/index.css" },
  loader: { ".html": "copy" },
  outdir: "dist",
  bundle: true,
  minify: true,
  target: ["es2022", "safari16"],
  logLevel: "warning",
});
