import { expect, test } from "vitest";
import { Api } from "./api";
import { Console } from "./console";

const api = new Api();

test("dead letters are counted, paged and told apart by what became of them", async () => {
  await api.deploy("post", { on_error: "dead-letter", dead_letter_topic: "post-dead" });
  const priceless = Array.from({ length: 52 }, (_, n) => ({
    key: `order-${n}`,
    value: `!fail no price in ${n}`,
  }));
  await api.produce("post-in", "!fail no currency", ...priceless);

  const ui = await Console.open("transforms/post/dead-letters");
  const rows = ui.region("Dead letters").locator("summary");
  const counts = (by: string) =>
    ui.page.getByRole("list", { name: by }).getByRole("listitem").allTextContents();
  const states = () => counts("By state");
  await ui.sees("53 in post-dead");
  expect(await counts("By error")).toEqual(["52 no price in …", "1 no currency"]);
  expect(await rows.count()).toBe(50);
  expect(await rows.first().textContent()).toMatch(/post-in\/0 @ 52.*order-51 !fail no price in 51/);
  await ui.click("Show older letters");
  await expect.poll(() => rows.count()).toBe(53);
  await ui.click("1 no currency");
  await expect.poll(() => rows.count()).toBe(1);

  // The fix mends all but one, and is not running yet.
  await api.edit("post", { config: { OBEY: "no", FAIL_ON: "currency" }, paused: true });
  await ui.control("Resume").waitFor();
  await ui.sees("paused", ui.page.locator(".page-head"));
  await ui.click("Redrive");
  await ui.sees("53 letters will run");
  await ui.sees("post is paused.");
  await ui.confirm("Redrive");
  await expect.poll(states).toEqual(["53 waiting"]);
  expect(await ui.control("Redrive").isDisabled()).toBe(true);

  await ui.click("Resume");
  await expect.poll(states).toEqual(["52 done", "1 new", "1 failed again"]);
  await ui.click("1 no currency");
  await ui.inspect("many-letters");

  await api.call("POST", "transforms/post/pause");
  await api.call("PATCH", "transforms/post/offsets", { to: "earliest" });
  await expect.poll(states).toEqual(["54 superseded"]);
});
