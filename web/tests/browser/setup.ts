import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { freeKafkaPort, freePort, HostProcess } from "./host";

declare module "vitest" {
  interface ProvidedContext {
    dev: { url: string; brokers: string; directory: string };
  }
}

export default async function startDev(project: TestProject): Promise<() => Promise<void>> {
  const directory = mkdtempSync(join(tmpdir(), "ichido-console-"));
  const kafkaPort = await freeKafkaPort();
  const dev = new HostProcess(await freePort(), join(directory, "dev"), [
    "dev",
    "--kafka-port",
    String(kafkaPort),
  ]);
  await dev.start();
  const stop = async () => {
    await dev.stop();
    if (process.exitCode) console.error(`The hosts' logs are in ${directory}`);
    else rmSync(directory, { recursive: true });
  };
  if ((await (await fetch(dev.url)).text()) !== readFileSync("dist/index.html", "utf8")) {
    await stop();
    throw new Error("ICHIDO_BIN serves another build of the console than dist/. Build it again.");
  }
  project.provide("dev", { url: dev.url, brokers: `127.0.0.1:${kafkaPort}`, directory });
  return stop;
}
