/**
 * The message and the stack, with the bundle's lines turned back into those of the sources.
 * @param {unknown} error
 */
export function describe(error) {
  if (!(error instanceof Error)) return show(error);
  const stack = (error.stack ?? "").replace(/\/?ichido-bundle\.js:(\d+):\d+/g, (place, line) => {
    const [file, sourceLine] = ichidoSourceMap.lines[line - 1] ?? [];
    return file === undefined ? place : `${ichidoSourceMap.files[file]}:${sourceLine}`;
  });
  return `${error}\n${stack}`.trimEnd();
}

/** @param {unknown} value */
export function show(value) {
  if (typeof value !== "object" || value instanceof Error) return String(value);
  try {
    return JSON.stringify(value, (_, item) => (typeof item === "bigint" ? String(item) : item));
  } catch {
    return Object.prototype.toString.call(value);
  }
}
