import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { required } from "../environment";

const START_DEADLINE_MS = 240_000;

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** A real `ichido dev` or `ichido serve`, which can be stopped and started again at one address. */
export class HostProcess {
  readonly url: string;
  #child?: ChildProcess;

  constructor(
    readonly port: number,
    readonly dataDir: string,
    readonly args: string[],
    readonly env: Record<string, string> = {},
  ) {
    this.url = `http://127.0.0.1:${port}`;
  }

  async start(): Promise<this> {
    const inherited = Object.entries(process.env).filter(
      ([name]) => !name.startsWith("ICHIDO_") || name === "ICHIDO_CACHE_DIR",
    );
    const logFile = `${this.dataDir}.log`;
    const log = openSync(logFile, "a");
    const args = [...this.args, "--listen", `127.0.0.1:${this.port}`, "--data-dir", this.dataDir];
    const child = spawn(required("ICHIDO_BIN"), args, {
      env: { ...Object.fromEntries(inherited), ...this.env },
      stdio: ["ignore", log, log],
    });
    closeSync(log);
    this.#child = child;
    await once(child, "spawn");
    const deadline = Date.now() + START_DEADLINE_MS;
    while (this.#running() && Date.now() < deadline) {
      if ((await fetch(`${this.url}/readyz`).catch(() => null))?.ok) return this;
      await sleep(100);
    }
    await this.stop();
    throw new Error(`The host did not become ready:\n${readFileSync(logFile, "utf8").slice(-4000)}`);
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    if (!this.#child || !this.#running()) return;
    this.#child.kill(signal);
    await once(this.#child, "exit");
  }

  #running(): boolean {
    return this.#child?.exitCode === null && this.#child.signalCode === null;
  }
}

export const guestFile = (name: string): string => join(required("ICHIDO_GUESTS"), `${name}.wasm`);
