// Seeded JSON texts and values. Node.js and the interpreter draw the same ones from a seed.
import { ExactNumber } from "ichido";

const NAMES = [
  "a",
  "b",
  "id",
  "",
  "__proto__",
  "toJSON",
  "constructor",
  "length",
  "é",
  "Ã©",
  "一度",
];
const INDEXES = ["0", "1", "7", "-1", "01", "2147483648", "4294967294", "4294967295"];
const CHARACTERS = [
  ...'a /"\\\b\f\n\r\t\x01\x1f\x7f\x80éÿĀ߿ࠀ\u2028一\ufeff\ufffd\uffff𠮷\u{10ffff}',
];
const ODD_TEXTS = ["\ud800", "\udfff", "\udc00\ud800", "\0", "\0number-of-ichido:1"];
const EDGE_NUMBERS = `0 -0 -0.0 0.0 0e0 -0e1 2147483647 2147483648 -2147483648 -2147483649 1E2 1e21
  9007199254740991 9007199254740992 -9007199254740991 -9007199254740992 999999999999999999 1e-7
  9223372036854775808 18446744073709551616 -18446744073709551616 0.30000000000000004 5e-324 4e-324
  90071992547409.93 1e400 1.7976931348623157e308 0.000001 1.10 100000000000000000000.0`.split(
  /\s+/,
);

export class Random {
  /** Whether to draw what the interpreter's C leaves to JavaScript, too. */
  #isOdd;
  #state;

  /** @param {number} seed @param {boolean} isOdd */
  constructor(seed, isOdd) {
    this.#state = seed;
    this.#isOdd = isOdd;
  }

  /** A counter, scrambled. @param {number} limit */
  below(limit) {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) % limit;
  }

  /** @template T @param {ArrayLike<T>} choices */
  pick(choices) {
    return choices[this.below(choices.length)];
  }

  /** @template T @param {number} limit @param {() => T} draw */
  some(limit, draw) {
    return Array.from({ length: this.below(limit) }, draw);
  }

  /** @param {number} odds */
  #isOddTurn(odds) {
    return this.#isOdd && this.below(odds) === 0;
  }

  /** Runs of plain letters put each other character at every place in a block of 16. */
  string() {
    const part = () => {
      if (this.#isOddTurn(30)) return this.pick(ODD_TEXTS);
      return this.below(2) ? "x".repeat(this.below(40)) : this.pick(CHARACTERS);
    };
    return this.some(6, part).join("");
  }

  #name() {
    if (this.#isOddTurn(8)) return this.pick(INDEXES);
    return this.below(4) ? this.pick(NAMES) : this.string();
  }

  numberText() {
    if (this.below(6) === 0) return this.pick(EDGE_NUMBERS);
    const digits = () => this.some(this.pick([4, 10, 22]), () => this.below(10)).join("");
    const whole = this.below(5) ? `${1 + this.below(9)}${digits()}` : "0";
    const fraction = this.below(2) ? `.${digits()}${this.below(10)}` : "";
    const exponent = this.below(5)
      ? ""
      : `${this.pick(["e", "E-", "e+", "e-0"])}${this.below(330)}`;
    return `${this.pick(["", "-"])}${whole}${fraction}${exponent}`;
  }

  /** Each code unit as it is, or escaped in either way. @param {string} string */
  #quoted(string) {
    const spell = (/** @type {string} */ character) => {
      if (this.below(8)) return character === "/" ? "\\/" : JSON.stringify(character).slice(1, -1);
      const hex = character
        .split("")
        .map((unit) => unit.charCodeAt(0).toString(16).padStart(4, "0"));
      return hex.map((digits) => `\\u${this.below(2) ? digits : digits.toUpperCase()}`).join("");
    };
    return `"${[...string].map(spell).join("")}"`;
  }

  /** Valid JSON. @param {number} depth @returns {string} */
  json(depth = 3) {
    const spaced = (/** @type {string} */ text) =>
      this.below(5) ? text : `${this.pick(" \t\r\n")}${text}${this.pick(" \t\r\n")}`;
    const name = () => this.#quoted(this.below(10) ? this.#name() : this.pick(INDEXES));
    const kinds = [
      () => this.pick(["true", "false", "null", "[ ]", "{ }"]),
      () => this.numberText(),
      () => this.#quoted(this.string()),
      () => `[${this.some(5, () => this.json(depth - 1))}]`,
      () => `{${this.some(6, () => `${spaced(name())}:${this.json(depth - 1)}`)}}`,
    ];
    return spaced(kinds[this.below(depth > 0 ? kinds.length : 3)]());
  }

  /** Any finite double. @returns {number} */
  #double() {
    const [double] = new Float64Array(Uint8Array.from({ length: 8 }, () => this.below(256)).buffer);
    return Number.isFinite(double) ? double : -0;
  }

  /** @param {number} depth */
  #object(depth) {
    /** @type {Record<string, unknown>} */
    const object = this.pick([{}, {}, Object.create(null), new (class {})()]);
    const names = this.some(6, () => this.#name()).filter(
      (name) => this.#isOdd || name !== "toJSON",
    );
    for (const name of names) {
      const value = this.below(10) ? this.value(depth - 1) : undefined;
      Object.defineProperty(object, name, {
        value,
        enumerable: true,
        writable: true,
        configurable: true,
      });
    }
    if (this.below(5) === 0) delete object[names[0]];
    if (this.below(10) === 0) Reflect.set(object, Symbol("hidden"), 1);
    return this.below(10) ? object : Object.freeze(object);
  }

  /** @param {unknown} inner */
  #oddValue(inner) {
    let reads = 0;
    const cycle = { inner, cycle: {} };
    cycle.cycle = [cycle];
    return this.pick([
      Number.NaN,
      -Infinity,
      Symbol("s"),
      () => inner,
      cycle,
      new Date(this.below(2 ** 31)),
      Object(inner),
      new Map([[1, 2]]),
      Uint8Array.of(1, 2),
      new Proxy({ inner }, {}),
      new Proxy([inner], {}),
      Object.assign([inner], { length: 3 }),
      Object.assign([inner], { 3: 1 }),
      Object.assign([inner], { toJSON: () => "array" }),
      Object.create({ toJSON: () => inner }),
      Object.create({ inherited: 1 }),
      Object.create(new Proxy({}, { get: () => () => "proxied" })),
      Object.defineProperty({ inner }, "hidden", { value: 1 }),
      Object.defineProperty({ inner }, "reads", { get: () => ++reads, enumerable: true }),
      { toJSON: (/** @type {string} */ name) => [name, ++reads, inner] },
    ]);
  }

  /** @param {number} depth @returns {unknown} */
  value(depth = 3) {
    if (depth > 0 && this.#isOddTurn(8)) return this.#oddValue(this.value(depth - 1));
    const kinds = [
      () => this.pick([true, false, null, 0, -1, 2 ** 31, -(2 ** 31), 2 ** 53, 1e21, 1e-7]),
      () => (this.below(2_000_000) - 1_000_000) / this.pick([1, 100, 1000, 7]),
      () => this.#double(),
      () => BigInt(this.below(2000) - 1000) ** BigInt(this.below(12)),
      () => new ExactNumber(this.numberText()),
      () => this.string(),
      // QuickJS keeps a long sum of strings in pieces.
      () => this.string().repeat(this.pick([1, 200])) + this.string().repeat(20),
      () => this.some(5, () => (this.below(10) ? this.value(depth - 1) : undefined)),
      () => this.#object(depth),
      () => this.#object(depth),
    ];
    return kinds[this.below(depth > 0 ? kinds.length : 7)]();
  }
}
