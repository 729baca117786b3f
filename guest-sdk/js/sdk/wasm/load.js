// Runs a bundle's top level in the interpreter, in Node.js, at build time.
import { randomFillSync } from "node:crypto";

const SUCCESS = 0;
const BAD_DESCRIPTOR = 8;
const REALTIME = 0;

/**
 * @typedef {object} Interpreter The exports that a build uses.
 * @property {WebAssembly.Memory} memory
 * @property {WebAssembly.Global} __global_base Where the stack ends, and the data begins.
 * @property {(old: number, oldSize: number, align: number, size: number) => number} cabi_realloc
 * @property {(source: number, length: number) => number} ichido_load
 */

/**
 * Imports for a module: those given, clocks and random bytes. Any other throws.
 * @param {WebAssembly.Module} module
 * @param {() => ArrayBuffer} memory
 * @param {Record<string, Function>} [given] By the function's name.
 */
export function importsFor(module, memory, given = {}) {
  /** @type {Record<string, Function>} */
  const functions = {
    /** @param {number} clock @param {bigint} _precision @param {number} result */
    clock_time_get(clock, _precision, result) {
      const ns = clock === REALTIME ? BigInt(Date.now()) * 1_000_000n : process.hrtime.bigint();
      new DataView(memory()).setBigUint64(result >>> 0, ns, true);
      return SUCCESS;
    },
    /** @param {number} at @param {number} length */
    random_get(at, length) {
      randomFillSync(new Uint8Array(memory(), at >>> 0, length));
      return SUCCESS;
    },
    fd_write: () => BAD_DESCRIPTOR,
    fd_fdstat_get: () => BAD_DESCRIPTOR,
    ...given,
  };
  /** @type {Record<string, Record<string, Function>>} */
  const imports = {};
  for (const { module: from, name } of WebAssembly.Module.imports(module)) {
    const refuse = () => {
      throw new Error(`${from} ${name} cannot be called at build time`);
    };
    imports[from] = { ...imports[from], [name]: functions[name] ?? refuse };
  }
  return imports;
}

/**
 * Gives the interpreter's memory after the script has run, or else what the script threw.
 * @param {Uint8Array<ArrayBuffer>} wasm @param {string} script
 * @returns {{memory: Uint8Array} | {error: string}}
 */
export function load(wasm, script) {
  const module = new WebAssembly.Module(wasm);
  const imports = importsFor(module, () => exports.memory.buffer);
  /** @type {Interpreter} */
  const exports = /** @type {any} */ (new WebAssembly.Instance(module, imports).exports);

  const source = Buffer.from(script);
  const at = exports.cabi_realloc(0, 0, 1, source.length);
  new Uint8Array(exports.memory.buffer).set(source, at);
  const failure = exports.ichido_load(at, source.length);

  const memory = Buffer.from(exports.memory.buffer);
  if (failure !== 0) {
    const [start, length] = [memory.readUInt32LE(failure), memory.readUInt32LE(failure + 4)];
    return { error: memory.toString("utf8", start, start + length).trimEnd() };
  }
  // Nothing on the stack outlives the call.
  return { memory: memory.fill(0, 0, exports.__global_base.value) };
}
