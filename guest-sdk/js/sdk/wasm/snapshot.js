// Rewrites a Wasm module so that it starts with a given memory. That is all of the interpreter's
// state: its table never changes, and its stack pointer is back at the top after each call.

const HEADER_BYTES = 8;
const MEMORY_SECTION = 5;
const DATA_SECTION = 11;
const DATA_COUNT_SECTION = 12;
const PAGE_BYTES = 65536;
const I32_CONST = 0x41;
const END = 0x0b;
/** Memory is stored in blocks of this size, leaving out those that are all zeros. */
const ZEROS = Buffer.alloc(4096);

/** A number as LEB128. Five bytes read the same signed or not, below 2 GiB. @param {number} number */
const leb128 = (number) =>
  Uint8Array.from(
    [0, 7, 14, 21, 28],
    (shift) => ((number >>> shift) & 0x7f) | (shift < 28 ? 0x80 : 0),
  );

/** @param {Uint8Array} wasm @returns {Generator<{id: number, content: Uint8Array}>} */
function* sections(wasm) {
  for (let at = HEADER_BYTES; at < wasm.length; ) {
    const id = wasm[at++];
    let size = 0;
    for (let shift = 0, hasMore = true; hasMore; shift += 7) {
      hasMore = wasm[at] >= 0x80;
      size |= (wasm[at++] & 0x7f) << shift;
    }
    yield { id, content: wasm.subarray(at, at + size) };
    at += size;
  }
}

/** One memory with no maximum. @param {Uint8Array} memory */
const memorySection = (memory) => Uint8Array.of(1, 0, ...leb128(memory.length / PAGE_BYTES));

/** A segment for each run of blocks that are not all zeros. @param {Uint8Array} memory */
function dataSection(memory) {
  /** @type {{start: number, end: number}[]} */
  const runs = [];
  for (let start = 0; start < memory.length; start += ZEROS.length) {
    const end = start + ZEROS.length;
    if (ZEROS.equals(memory.subarray(start, end))) continue;
    const last = runs.at(-1);
    if (last?.end === start) last.end = end;
    else runs.push({ start, end });
  }
  const segments = runs.flatMap(({ start, end }) => [
    Uint8Array.of(0, I32_CONST, ...leb128(start), END, ...leb128(end - start)),
    memory.subarray(start, end),
  ]);
  return Buffer.concat([leb128(runs.length), ...segments]);
}

/** @param {Uint8Array} wasm @param {Uint8Array} memory */
export function withMemory(wasm, memory) {
  if (memory.length >= 2 ** 31) throw new RangeError("the top level used 2 GiB of memory or more");
  const parts = [wasm.subarray(0, HEADER_BYTES)];
  for (let { id, content } of sections(wasm)) {
    // Only code that names a segment needs their count, and the interpreter has none.
    if (id === DATA_COUNT_SECTION) continue;
    if (id === MEMORY_SECTION) content = memorySection(memory);
    if (id === DATA_SECTION) content = dataSection(memory);
    parts.push(Uint8Array.of(id, ...leb128(content.length)), content);
  }
  return Buffer.concat(parts);
}
