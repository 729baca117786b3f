// The `ichido unit-test-host` process, which serves every test host and ends when its input closes.
//
// A transform's calls are synchronous, and the pipes that Node.js makes for a child are not. So the
// child gets named pipes, on which `readSync` and `writeSync` block.

import { execFileSync, spawn } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, readSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

function openPipe() {
  const folder = mkdtempSync(join(tmpdir(), "ichido-"));
  try {
    const path = join(folder, "pipe");
    execFileSync("mkfifo", [path]);
    // To open either end would block until the other is open, but for this reader.
    const placeholder = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const writeEnd = openSync(path, constants.O_WRONLY);
    const readEnd = openSync(path, constants.O_RDONLY);
    closeSync(placeholder);
    return { readEnd, writeEnd };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** @param {unknown} error */
const codeOf = (error) => /** @type {NodeJS.ErrnoException} */ (error).code;

export class Child {
  #program = process.env.ICHIDO_BIN || "ichido";
  #requests;
  #replies;

  constructor() {
    const [input, output] = [openPipe(), openPipe()];
    const child = spawn(this.#program, ["unit-test-host"], {
      stdio: [input.readEnd, output.writeEnd, "inherit"],
    });
    // A failure to start comes as an event only later. The missing `pid` shows it now.
    child.on("error", () => {}).unref();
    // With these open here too, the child's end would go unnoticed.
    closeSync(input.readEnd);
    closeSync(output.writeEnd);
    this.#requests = input.writeEnd;
    this.#replies = output.readEnd;
    if (child.pid === undefined) {
      closeSync(this.#requests);
      closeSync(this.#replies);
      throw new Error(
        "FakeHost needs the ichido program for state and timers, and cannot start " +
          `${this.#program}: put it on the PATH, or set ICHIDO_BIN`,
      );
    }
  }

  /** Sends a request, and waits for its reply. @param {Uint8Array} request */
  exchange(request) {
    const message = new Uint8Array(4 + request.length);
    new DataView(message.buffer).setUint32(0, request.length, true);
    message.set(request, 4);
    this.#transfer(message, (at) => writeSync(this.#requests, message, at));
    return this.#read(new DataView(this.#read(4).buffer).getUint32(0, true));
  }

  /** @param {number} size */
  #read(size) {
    const bytes = new Uint8Array(size);
    this.#transfer(bytes, (at) => readSync(this.#replies, bytes, at, size - at, null));
    return bytes;
  }

  /**
   * Repeats a read or a write until it has covered the bytes.
   * @param {Uint8Array} bytes @param {(at: number) => number} step Returns how many it moved.
   */
  #transfer(bytes, step) {
    for (let at = 0; at < bytes.length; ) {
      let moved = 0;
      try {
        moved = step(at);
      } catch (error) {
        if (codeOf(error) === "EINTR") continue;
        if (codeOf(error) !== "EPIPE") throw error;
      }
      if (moved === 0) {
        throw new Error(
          `\`${this.#program} unit-test-host\` has ended; it may be older than this SDK`,
        );
      }
      at += moved;
    }
  }
}
