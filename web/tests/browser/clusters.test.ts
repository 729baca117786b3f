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

test("among 100 transforms the one in trouble comes first, and the keyboard finds any other", async () => {
  const host = await startCluster("crowded");
  const api = new Api(host.url);
  await api.deploy("zebra");
  await api.produce("zebra-in", "!fail stripes");
  await api.reaches("zebra", "halted");
  await api.call("PUT", "topics/crowd-in", {});
  for (let n = 1; n < 100; n++) {
    await api.call("PUT", `transforms/copy-${n}`, {
      module: "puppet",
      inputs: ["crowd-in"],
      outputs: ["zebra-out"],
      paused: true,
    });
  }

  const ui = await Console.open("", host.url);
  const { keyboard } = ui.page;
  const names = () => ui.region("Transforms").getByRole("rowheader").allTextContents();
  await expect.poll(names).toHaveLength(100);
  expect((await names())[0]).toBe("zebra");
  await ui.sees("zebra", ui.region("Flow"));
  await ui.click("Draw all");
  await ui.sees("copy-99", ui.region("Flow"));

  await keyboard.press("/");
  await keyboard.type("copy-42");
  await expect.poll(names).toEqual(["copy-42"]);
  await keyboard.press("Enter");
  await ui.page.getByRole("heading", { name: "copy-42" }).waitFor();

  const reset = ui.control("Reset");
  const tabReachesReset = async () => {
    await keyboard.press("Tab");
    return reset.evaluate((button) => button === document.activeElement);
  };
  await expect.poll(tabReachesReset, { interval: 0 }).toBe(true);
  await keyboard.press("Enter");
  await ui.page.getByRole("dialog").waitFor();
  await keyboard.press("Escape");
  await ui.page.getByRole("dialog").waitFor({ state: "detached" });
  expect(await reset.evaluate((button) => button === document.activeElement)).toBe(true);
});
