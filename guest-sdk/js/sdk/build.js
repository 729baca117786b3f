// Usage: node build.js SOURCE OUTPUT.wasm
// Bundles a transform with its libraries, and embeds the bundle in QuickJS as a component.
import { cp, mkdir, rm, writeFile } from "node:fs/promises";
import { SourceMap } from "node:module";
import { dirname, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { componentize } from "componentize-qjs";
import { build } from "esbuild";

const sdk = dirname(fileURLToPath(import.meta.url));

/** @param {string} source @param {string} outfile */
async function bundle(source, outfile) {
  const { outputFiles } = await build({
    stdin: {
      // The globals come first, because the author's libraries may use them as they load.
      contents: 'import "./wasm/globals.js"; export * from "./wasm/exports.js";',
      resolveDir: sdk,
    },
    alias: { "ichido:author": resolve(source) },
    external: ["ichido:transform/*", "wasi:*"],
    bundle: true,
    format: "esm",
    target: "es2023",
    sourcemap: "external",
    outfile,
    write: false,
  });
  const read = (/** @type {string} */ path) => outputFiles.find((f) => f.path === path)?.text ?? "";
  return { code: read(outfile), map: new SourceMap(JSON.parse(read(`${outfile}.map`))) };
}

/**
 * A source map by whole lines, which is enough for a stack and needs no decoder in the guest.
 * @param {string} code @param {SourceMap} map @param {string} folder
 */
function mapLines(code, map, folder) {
  const files = map.payload.sources;
  const lines = code.split("\n").map((line, index) => {
    const entry = map.findEntry(index, line.length - line.trimStart().length);
    if (!("originalSource" in entry)) return null;
    return [files.indexOf(entry.originalSource), entry.originalLine + 1];
  });
  return { files: files.map((file) => relative(".", join(folder, file))), lines };
}

/** @param {string} source @param {string} output */
async function main(source, output) {
  const folder = resolve(dirname(output), "component");
  const witPath = join(folder, "wit");
  await rm(folder, { recursive: true, force: true });
  await mkdir(witPath, { recursive: true });
  await cp(join(sdk, "wasm/world.wit"), join(witPath, "world.wit"));
  await cp(join(sdk, "wit"), join(witPath, "deps/ichido"), { recursive: true });

  const jsPath = join(folder, "ichido-bundle.js");
  const { code, map } = await bundle(source, jsPath);
  const sourceMap = JSON.stringify(mapLines(code, map, folder));
  const jsSource = `${code}\nvar ichidoSourceMap = ${sourceMap};\n`;
  await writeFile(jsPath, jsSource);
  const { component } = await componentize({
    witPath,
    jsSource,
    jsPath,
    moduleRoot: folder,
    sync: true,
  });
  await writeFile(output, component);
}

const [source, output] = process.argv.slice(2);
try {
  if (!source || !output) throw new Error("usage: node build.js SOURCE OUTPUT.wasm");
  await main(source, output);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
