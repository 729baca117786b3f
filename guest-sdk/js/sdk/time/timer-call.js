// Lets a helper stamp the outputs of the timer that it handles.

/** @import { Output, Timer } from "../index.js" */
import { checkOutput, iterateOutputs } from "../outputs.js";

/** @type {{stamp: bigint | null, now: bigint | null} | null} */
let call = null;

/**
 * Runs the author's `onTimer`, and stamps its outputs as the helpers have asked.
 * @param {(timer: Timer) => Iterable<Output> | undefined | void} handler @param {Timer} timer
 */
export function runTimer(handler, timer) {
  call = { stamp: null, now: null };
  try {
    return Array.from(iterateOutputs(handler(timer)), (output) => stamped(output, call?.stamp));
  } finally {
    call = null;
  }
}

/** @param {Output} output @param {bigint | null | undefined} timestamp @returns {Output} */
export function stamped(output, timestamp) {
  checkOutput(output);
  if (timestamp === null || timestamp === undefined) return output;
  return { ...output, timestamp: output.timestamp ?? timestamp };
}

/**
 * Makes the rest of this timer's call stand for a result of the time `timestamp`.
 * @param {Timer} timer @param {bigint} timestamp
 */
export function resume(timer, timestamp) {
  if (call) call = { stamp: timestamp, now: timer.at };
}

export const resumedAt = () => call?.now ?? null;
