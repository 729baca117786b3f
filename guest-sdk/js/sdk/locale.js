// QuickJS has no locales and no time zones, and would ignore a request for one without a word.

/** @param {string} name @param {string} advice @returns {never} */
function refuse(name, advice) {
  throw new RangeError(`${name} needs locale data, which a transform does not have: ${advice}`);
}

const FOR_DATES = "use toISOString, or a library that brings its own time zones";

/** @type {[object, string, string][]} Arrays call these for their elements. */
const REFUSED = [
  [Date.prototype, "toLocaleString", FOR_DATES],
  [Date.prototype, "toLocaleDateString", FOR_DATES],
  [Date.prototype, "toLocaleTimeString", FOR_DATES],
  [Number.prototype, "toLocaleString", "use toFixed or String"],
  [BigInt.prototype, "toLocaleString", "use String"],
  [String.prototype, "localeCompare", "compare with < and >"],
];

/** @param {object} owner @param {string} name @param {Function} value */
const define = (owner, name, value) =>
  Object.defineProperty(owner, name, { value, writable: true, configurable: true });

/** Makes each method throw whose answer depends on a locale. */
export function refuseLocales() {
  for (const [owner, name, advice] of REFUSED) define(owner, name, () => refuse(name, advice));
  for (const plain of /** @type {const} */ (["toLowerCase", "toUpperCase"])) {
    const name = plain.replace("to", "toLocale");
    /** @this {string} @param {unknown} locale */
    function changeCase(locale) {
      return locale === undefined ? this[plain]() : refuse(`${name} with a locale`, `use ${plain}`);
    }
    define(String.prototype, name, changeCase);
  }
}
