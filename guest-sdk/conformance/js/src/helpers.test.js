// What the SDK adds to the host's helpers, and how the test host uses its child.

/** @import { Combine, JoinOptions } from "ichido/join" */
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { state, timers } from "ichido";
import { Join, TableJoin } from "ichido/join";
import { InOrder } from "ichido/order";
import { FakeHost, record } from "ichido/testing";
import { Calendar, Hopping, Tumbling } from "ichido/window";

/** @type {Combine} */
const partner = (_, right) => [{ value: `${right?.timestamp ?? "none"}` }];

test("each bound has its default", () => {
  /** @type {[JoinOptions, number[]][]} */
  const cases = [
    [{ withinMs: 1 }, [-1, 0, 1]],
    [{ beforeMs: 1 }, [-1, 0]],
    [{ afterMs: 2 }, [0, 1, 2]],
    [{ withinMs: 2, beforeMs: 0 }, [0, 1, 2]],
    [{ withinMs: 2, afterMs: 1 }, [-2, -1, 0, 1]],
  ];
  for (const [bounds, wanted] of cases) {
    new FakeHost();
    const join = Join.inner("join", bounds, partner);
    for (let time = -3n; time <= 3n; time++) join.add("right", "k", record({ timestamp: time }));
    assert.deepEqual(
      join.add("left", "k", record({ timestamp: 0n })),
      wanted.map((time) => ({ value: `${time}`, timestamp: BigInt(Math.max(time, 0)) })),
    );
  }
});

test("a held record comes back whole", () => {
  const order = new InOrder("order");
  /** @type {unknown[]} */
  const released = [];
  const host = new FakeHost({ onTimer: (timer) => void released.push(order.release(timer)) });
  const headers = [null, new Uint8Array()].map((value) => ({ name: "名", value }));
  const place = { topic: "topic", partition: 3, offset: 2n ** 40n, timestamp: -5n };
  const held = record({ ...place, value: "x".repeat(200_000), headers });
  order.hold(held);
  host.advance("event-time", 0);
  assert.deepEqual(released, [held]);
});

test("a foreign key is asked only of left rows", () => {
  new FakeHost();
  /** @type {unknown[]} */
  const asked = [];
  const join = TableJoin.left("join", { foreignKey: (left) => void asked.push(left) }, partner);
  const row = record({ key: "k", value: "row" });
  join.add("right", "k", row);
  assert.deepEqual(join.add("left", "k", row), [{ value: "none" }]);
  assert.deepEqual(join.add("left", "k", { ...row, value: null }), [{ key: row.key, value: null }]);
  assert.deepEqual(asked, [row]);
});

test("an error changes no window", () => {
  new FakeHost();
  const values = [1];
  const windows = new Hopping("totals", { sizeMs: 100, hopMs: 50, initial: 0 });
  // @ts-expect-error
  assert.throws(() => windows.update("k", 0, () => values.pop()), /undefined/);
  assert.deepEqual(state.scan("", null, 1), []);
});

test("a refusal has the host's message", () => {
  new FakeHost();
  const days = new Calendar("days", { initial: 0 });
  assert.throws(() => days.update("k", 0, Math.abs, "Mars/Olympus"), /Mars\/Olympus/);
});

test("mistaken arguments are refused", () => {
  new FakeHost();
  const options = { sizeMs: 1, initial: 0 };
  assert.throws(() => Join.left("join", {}, partner), /give withinMs/);
  // @ts-expect-error
  assert.throws(() => new Tumbling("w", { ...options, topics: "w" }), /topics must be an array/);
  // @ts-expect-error
  assert.throws(() => new Tumbling("w", options).update(null, 0, Math.abs), /not null/);
});

test("each fake host has its own timers and time", () => {
  const first = new FakeHost();
  first.now["event-time"] = 7n;
  const second = new FakeHost();
  timers.set("wall-time", "k", 9);
  assert.deepEqual([first.timer("wall-time", "k"), second.timer("wall-time", "k")], [null, 9n]);
  assert.deepEqual([first.now["event-time"], second.now["event-time"]], [7n, null]);
  assert.throws(() => Object.assign(first.now, { "event-time": 6n }), /cannot go back/);
});

test("only state and timers need the program", () => {
  const script = `
    import { state } from "ichido";
    import { FakeHost, record } from "ichido/testing";

    const host = new FakeHost({ transform: () => [{ value: "ok" }], inputs: ["input"] });
    console.log(host.send(record({ timestamp: 1n }))[0].value);
    state.get("k");`;
  for (const [program, advice] of [
    ["./no-such-program", "set ICHIDO_BIN"],
    ["false", "has ended"],
  ]) {
    const { stdout, stderr } = spawnSync(process.execPath, ["--input-type=module"], {
      input: script,
      env: { ...process.env, ICHIDO_BIN: program },
      encoding: "utf8",
      timeout: 60_000,
    });
    assert.equal(stdout, "ok\n");
    assert.match(stderr, new RegExp(`^Error: .*${advice}`, "m"));
  }
});
