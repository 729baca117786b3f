// Lets a helper stamp the outputs of the timer that it handles.

/** @import { Output, Timer } from "../index.js" */
import { checkOutput, iterateOutputs } from "../outputs.js";

/** @type {bigint | null} */
let stamp = null;

/**
 * Runs the author's `onTimer`, and stamps its outputs as the helpers have asked.
 * @param {(timer: Timer) => Iterable<Output> | undefined | void} handler @param {Timer} timer
 */
export function runTimer(handler, timer) {
  stamp = null;
  return Array.from(iterateOutputs(handler(timer)), (output) => stamped(output, stamp));
}

/** Sets the timestamp for the rest of this timer's outputs. @param {bigint | null} timestamp */
export function stampOutputs(timestamp) {
  stamp = timestamp;
}

/** @param {Output} output @param {bigint | null} timestamp @returns {Output} */
export function stamped(output, timestamp) {
  checkOutput(output);
  if (timestamp === null) return output;
  return { ...output, timestamp: output.timestamp ?? timestamp };
}
