import { gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vitest/config";

const BUDGET_BYTES = 150_000;

const sizeBudget: Plugin = {
  name: "size-budget",
  writeBundle(_options, bundle) {
    const total = Object.values(bundle)
      .map((file) => gzipSync(file.type === "chunk" ? file.code : file.source).length)
      .reduce((sum, size) => sum + size, 0);
    const report = `${total} bytes gzipped, with a budget of ${BUDGET_BYTES}`;
    if (total > BUDGET_BYTES) this.error(report);
    this.info(report);
  },
};

const host = process.env.ICHIDO_URL ?? "http://127.0.0.1:8420";

export default defineConfig({
  base: "./",
  plugins: [sizeBudget],
  build: { modulePreload: false },
  server: { proxy: { "/v1": { target: host, changeOrigin: false } } },
  test: {
    fileParallelism: false,
    projects: [
      { test: { name: "unit", include: ["tests/unit/*.test.ts"] } },
      { test: { name: "types", include: ["tests/api-types.test.ts"], testTimeout: 60_000 } },
      {
        test: {
          name: "browser",
          include: ["tests/browser/*.test.ts"],
          globalSetup: "tests/browser/setup.ts",
          testTimeout: 300_000,
          hookTimeout: 300_000,
          expect: { poll: { timeout: 90_000, interval: 200 } },
        },
      },
    ],
  },
});
