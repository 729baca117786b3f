import { execFileSync } from "node:child_process";
import openapiTypes, { astToString } from "openapi-typescript";
import { expect, test } from "vitest";
import { required } from "./environment";

const HEADER = "// Generated from the host's OpenAPI document by `npm run types`.\n\n";

test("src/api/schema.ts is current (`npm run types` rewrites it)", async () => {
  const document = JSON.parse(execFileSync(required("ICHIDO_BIN"), ["openapi"], { encoding: "utf8" }));
  const types = await openapiTypes({ ...document, paths: {} }, { defaultNonNullable: false });
  await expect(HEADER + astToString(types)).toMatchFileSnapshot("../src/api/schema.ts");
});
