import { expect, test } from "vitest";
import { Api } from "./api";
import { Console } from "./console";

const api = new Api();

test("event time is set in the form, and what holds it back is traced to its far end", async () => {
  await api.deploy("stage");
  await api.deploy("relay", { inputs: ["stage-out"] });
  await api.deploy("minutes", { inputs: ["relay-out"], state: true });

  const ui = await Console.open("transforms/stage/edit");
  ui.expectsFailure(/status of 422/);
  await ui.page.getByText("Event time", { exact: true }).click();
  await ui.field("Time field").fill("at");
  await ui.field("Time format").selectOption("seconds");
  await ui.field("Out of order by").fill("30");
  await ui.click("Deploy");
  expect(await ui.errorOf("Time field")).toContain("must be a JSON Pointer");
  await ui.field("Time field").fill("/at");
  await ui.click("Deploy");
  await ui.sees("Deployed stage.");
  const { spec } = await api.transform("stage");
  expect(spec.time).toMatchObject({ field: "/at", format: "seconds", out_of_order_seconds: 30 });

  await api.reaches("stage", "running");
  const at = Math.floor(Date.now() / 1000);
  await api.produce("stage-in", JSON.stringify({ at }));
  const eventTime = new Date((at - 30) * 1000).toLocaleString("sv");
  await ui.go("transforms/minutes");
  const card = ui.region("Event time");
  await ui.sees(eventTime, card);
  await ui.sees("stage is held back by stage-in/0. It has read all of that", card);

  await api.call("POST", "transforms/stage/pause");
  const reasons = () => card.getByRole("listitem").allTextContents();
  await expect
    .poll(reasons)
    .toEqual([
      "minutes is held back by relay, which writes relay-out.",
      "relay is held back by stage, which writes stage-out.",
      "stage is paused. Time stands still until all of it runs.",
    ]);
  await ui.inspect("event-time");

  // A search leaves the writers out of the graph, but not out of the reason.
  await ui.go("?q=minutes");
  await ui.sees(eventTime, ui.region("Flow"));
  await ui.sees("held by stage, paused", ui.region("Flow"));
  await ui.inspect("flow-time");
});
