// The component's entry point: it joins the author's module to the batch world.

/** @import { Clock } from "../index.js" */
import * as author from "ichido:author";
import batchControl from "ichido:transform/batch-control@0.1.0";
import batchHelpers from "ichido:transform/batch-helpers@0.1.0";
import config from "ichido:transform/config@0.1.0";
import state from "ichido:transform/state@0.1.0";
import tables from "ichido:transform/tables@0.1.0";
import timers from "ichido:transform/timers@0.1.0";
import utf8 from "ichido:transform/utf8@0.1.0";
import { install } from "../host.js";
import { runTimer } from "../time/timer-call.js";
import { useCodec } from "../utf8.js";
import { processBatch, processOne } from "./batch.js";
import { describe } from "./errors.js";
import { connectGlobals } from "./globals.js";

const { transform, init, onTimer = noTimerHandler } = { ...author };
if (typeof transform !== "function") throw new Error("export a function named transform");

/** @returns {never} */
function noTimerHandler() {
  throw new Error("a timer is due, but the transform exports no onTimer");
}

export const initializer = {
  init() {
    connectGlobals();
    useCodec(utf8);
    install({
      configGet: config.get,
      tableGet: tables.get,
      stateGet: state.get,
      statePut: state.put,
      stateDelete: state.delete,
      stateScan: state.scan,
      timerNow: timers.now,
      timerSet: timers.set,
      timerCancel: timers.cancel,
      holdWatermark: timers.holdWatermark,
      helperCall: batchHelpers.call,
    });
    try {
      if (init?.() instanceof Promise) throw new TypeError("init cannot be async");
    } catch (error) {
      // The bindings turn a thrown string into the error of a WIT result.
      throw describe(error).toWellFormed();
    }
  },
};

export const batchProcessor = {
  /** @param {Uint8Array} batch */
  processBatch: (batch) => processBatch(batch, transform, batchControl.proceed),
};

export const batchTimerHandler = {
  /** @param {number} partition @param {Clock} clock @param {Uint8Array} key @param {bigint} at */
  onTimer: (partition, clock, key, at) =>
    processOne((timer) => runTimer(onTimer, timer), { partition, clock, key, at }),
};
