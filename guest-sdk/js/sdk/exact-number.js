const NUMBER = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

/**
 * A JSON number that a double would change, such as 90071992547409.93 or 1e400. In arithmetic it is
 * the nearest double. `String` gives all its digits, and `toJson` writes them.
 */
export class ExactNumber extends Number {
  /** @param {string} text A JSON number. */
  constructor(text) {
    if (!NUMBER.test(text)) throw new SyntaxError("an ExactNumber takes the text of a JSON number");
    super(text);
    /** @readonly */
    this.text = String(text);
    Object.freeze(this);
  }

  /** @param {number} [radix] */
  toString(radix = 10) {
    return radix === 10 ? this.text : super.toString(radix);
  }

  toJSON() {
    if (standIn) return standIn(this.text);
    throw new TypeError("JSON.stringify would round an ExactNumber: use toJson");
  }
}

/** @type {((text: string) => unknown) | null} */
let standIn = null;

/**
 * Calls `stringify`, during which `JSON.stringify` sees what `replace` makes of each ExactNumber.
 * @template T @param {(text: string) => unknown} replace @param {() => T} stringify
 */
export function withStandIns(replace, stringify) {
  const outer = standIn;
  standIn = replace;
  try {
    return stringify();
  } finally {
    standIn = outer;
  }
}

/** One spelling for each value: sign, digits and exponent. @param {string} text */
function canonical(text) {
  const [, sign, whole = "", fraction = "", exponent = "0"] = NUMBER.exec(text) ?? [];
  const digits = whole + fraction;
  const [start, end] = [digits.search(/[1-9]/), digits.search(/[1-9]0*$/) + 1];
  if (start < 0) return `${sign}0`;
  return `${sign}${digits.slice(start, end)}e${Number(exponent) + whole.length - start}`;
}

/**
 * Whether a JSON number has the same value once it has been read as a double and written again.
 * @param {string} text
 */
export function survivesAsDouble(text) {
  const double = Number(text);
  if (!Number.isFinite(double)) return false;
  const written = String(double);
  return written === text || canonical(written) === canonical(text);
}
