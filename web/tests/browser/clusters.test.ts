import { expect, test } from "vitest";
import type { RevisionList } from "../../src/api/types";
import { Api, startCluster } from "./api";
import { Console } from "./console";

const ADMIN = "admin-token-for-console-tests";
const READER = "reader-token-for-console-tests";

test("an empty cluster shows how to start, and a lost connection recovers", async () => {
  const host = await startCluster("empty");
  const ui = await Console.open("", host.url);
  await ui.sees("ichido new hello");
  await ui.inspect("empty");

  ui.expectsFailure(/net::ERR_|status of 503/);
  await host.stop();
  await ui.sees("Connection lost.");
  await ui.sees("ichido new hello");
  await ui.inspect("offline");
  await host.start();
  await ui.page.getByRole("alert").waitFor({ state: "detached" });

  await ui.click("Use the dark theme");
  await ui.go("transforms/absent");
  await ui.page.reload();
  await ui.sees("There is no transform named absent");
  expect(await ui.page.locator("html").getAttribute("data-theme")).toBe("dark");
});

test("a read-only token sees no controls, and an admin's name is recorded", async () => {
  const host = await startCluster("locked", { ICHIDO_ADMIN_TOKEN: ADMIN, ICHIDO_READ_TOKEN: READER });
  const api = new Api(host.url, ADMIN);
  await api.deploy("vault", { dead_letter_topic: "vault-dead" });
  await api.edit("vault", { config: { TAG: "second" } });
  await api.produce("vault-in", "!fail locked out");

  const ui = await Console.open("transforms/vault", host.url);
  ui.expectsFailure(/status of 401/);
  const signIn = async (token: string) => {
    await ui.field("Token").fill(token);
    await ui.click("Sign in");
  };
  await signIn("wrong");
  expect(await ui.errorOf("Token")).toContain("does not accept");
  await ui.inspect("sign-in");

  await signIn(READER);
  for (const [route, loaded] of [
    ["transforms/vault", "!fail locked out"],
    ["transforms/vault/revisions", "Revision 1"],
    ["transforms/vault/dead-letters", "No dead letters."],
    ["transforms/vault/edit", "This token is read-only"],
    ["modules", "SHA-256"],
    ["", "locked out"],
  ] as const) {
    await ui.go(route);
    await ui.sees(loaded);
    const controls = await ui.page
      .locator("main")
      .locator(".button, .icon-button, [type=file]")
      .allTextContents();
    expect(controls, route).toEqual([]);
  }

  await ui.click("Sign out");
  await ui.field("Your name").fill("on-call");
  await signIn(ADMIN);
  await ui.click("Roll back");
  await ui.confirm("Roll back");
  const { revisions } = await api.call<RevisionList>("GET", "transforms/vault/revisions");
  expect(revisions[0]).toMatchObject({ change: "rollback", author: "on-call (admin)" });
});
