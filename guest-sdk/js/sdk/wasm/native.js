// For the code that runs only in the interpreter, where its functions are always present.
import { native as ifPresent } from "../native.js";

export const native = /** @type {import("../native.js").Native} */ (ifPresent);
