// A transform that shows what the SDK makes of a record's value. The key names the question. In
// Node.js the answers come from the standard JSON and TextDecoder, and in a module from the C.
import { ExactNumber, parseJson, text, toJson } from "ichido";
import { Random } from "./random.js";

/** @param {string} string */
const unitsOf = (string) => string.split("").map((unit) => unit.charCodeAt(0));

/** @param {Uint8Array} bytes UTF-16, which unlike UTF-8 can hold a lone surrogate. */
const stringOf = (bytes) => String.fromCharCode(...new Uint16Array(new Uint8Array(bytes).buffer));

/** Everything about a parsed value, without JSON's help. @param {any} value @returns {string} */
function dump(value) {
  if (typeof value === "number")
    return `double ${new BigUint64Array(Float64Array.of(value).buffer)}`;
  if (typeof value === "string") return `string ${unitsOf(value).join(" ")}`;
  if (value instanceof ExactNumber) return `exact ${value.text}`;
  if (typeof value !== "object" || value === null) return `${typeof value} ${value}`;
  const members = Reflect.ownKeys(value).map((name) => {
    const { value: member, ...flags } = Object.getOwnPropertyDescriptor(value, name) ?? {};
    return `${dump(name)} (${Reflect.get(flags, "writable")} ${flags.enumerable}): ${dump(member)}`;
  });
  const kind = [Object.prototype, Array.prototype].indexOf(Object.getPrototypeOf(value));
  return `${kind}{${members}}`;
}

/** Changes every object, which must not change the next that has its names. @param {any} value */
function spoil(value) {
  if (typeof value !== "object" || value === null || value instanceof ExactNumber) return;
  const names = Object.keys(value);
  for (const name of names) spoil(value[name]);
  if (names.length % 3 === 0) value.added = 1;
  else if (names.length % 3 === 1) delete value[names[0]];
  else Object.freeze(value);
}

/** @param {Uint8Array | string} source */
function parse(source) {
  const value = parseJson(source);
  const dumped = dump(value);
  spoil(value);
  return dumped;
}

/** Writes some values while one prototype has a `toJSON`. @param {Uint8Array} index */
function writePatched(index) {
  const { prototype } = [Object, Array, BigInt, ExactNumber][index[0]];
  const before = Object.getOwnPropertyDescriptor(prototype, "toJSON");
  Object.defineProperty(prototype, "toJSON", { value: () => "patched", configurable: true });
  try {
    return [{}, [], 1n, new ExactNumber("1e400")].map(toJson).join();
  } finally {
    if (before) Object.defineProperty(prototype, "toJSON", before);
    else Reflect.deleteProperty(prototype, "toJSON");
  }
}

/** @type {Record<string, (bytes: Uint8Array) => string>} */
const QUESTIONS = {
  parse,
  parseString: (bytes) => parse(stringOf(bytes)),
  rewrite: (bytes) => toJson(parseJson(bytes)),
  writePlain: (seed) => toJson([new Random(Number(text(seed)), false).value()]),
  writeOdd: (seed) => toJson(new Random(Number(text(seed)), true).value()),
  writePatched,
  decode: (bytes) => dump(text(bytes)),
  encode: (bytes) => new TextEncoder().encode(stringOf(bytes)).join(),
};

let usesOfJson = 0;
for (const name of /** @type {const} */ (["parse", "stringify"])) {
  const standard = JSON[name];
  JSON[name] = (/** @type {unknown[]} */ ...parts) => {
    usesOfJson++;
    return Reflect.apply(standard, JSON, parts);
  };
}

/** Engines word their errors differently. @param {string} question @param {Uint8Array} bytes */
export function answer(question, bytes) {
  try {
    return QUESTIONS[question](bytes);
  } catch (error) {
    return `throws ${/** @type {Error} */ (error).name}`;
  }
}

/** The output's key says which code answered. @param {{key: Uint8Array, value: Uint8Array}} record */
export function transform({ key, value }) {
  usesOfJson = 0;
  const answered = answer(text(key), value);
  return [{ key: usesOfJson === 0 ? "C" : "JavaScript", value: answered }];
}
