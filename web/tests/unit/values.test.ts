import { describe, expect, test } from "vitest";
import { cut, oneLine, show } from "../../src/lib/bytes";
import { ago, compact, instant } from "../../src/lib/format";
import { prettyJson, tokenize } from "../../src/lib/json";

describe("prettyJson", () => {
  test("keeps numbers, escapes and repeated names as written", () => {
    expect(prettyJson('{"id":9007199254740993,"id":1.10,"e":1E400,"s":"\\u00e9"}')).toBe(
      '{\n  "id": 9007199254740993,\n  "id": 1.10,\n  "e": 1E400,\n  "s": "\\u00e9"\n}',
    );
  });

  test.each([
    { a: [], b: {}, c: [[1, -2], { d: null }], e: true },
    ['a,b:{"c"}', "\\", ' \\" ', " ", ""],
    "text",
    12,
  ])("lays out %j as JSON.stringify does", (value) => {
    for (const indent of [0, "\t"]) {
      expect(prettyJson(JSON.stringify(value, null, indent))).toBe(JSON.stringify(value, null, 2));
    }
  });

  test.each(["", "{", "{'a':1}", '{"a":1} x'])("refuses %j", (text) => expect(prettyJson(text)).toBeNull());

  test("grows only in proportion to deep nesting", () => {
    const deep = "[".repeat(2000) + "]".repeat(2000);
    expect(prettyJson(deep)?.length).toBeLessThan(deep.length * 60);
  });

  test("takes a string of a megabyte of escapes", () => {
    const text = JSON.stringify('"'.repeat(500_000));
    expect(prettyJson(text)).toBe(text);
  });
});

test("the tokens of JSON cut at any point join up to it", () => {
  const text = '{\n  "a\\"": [1, "b\\\\", null]\n}';
  for (let end = 0; end <= text.length; end++) {
    const start = text.slice(0, end);
    expect(
      tokenize(start)
        .map((token) => token.text)
        .join(""),
    ).toBe(start);
  }
});

describe("show", () => {
  test("tells null from empty, and from the JSON null", () => {
    expect([null, "", "null"].map((bytes) => show(bytes).kind)).toEqual(["null", "empty", "json"]);
  });

  test("gives binary as hex", () => {
    expect(show({ base64: "AP9B" }).text).toMatch(/^000000 {2}00 ff 41 +··A$/);
    expect(oneLine({ base64: "AP9B" })).toBe("00 ff 41");
  });

  test("takes UTF-8 with control characters for binary, but not with tabs and newlines", () => {
    expect(oneLine("\0\0\x01é")).toBe("00 00 01 c3 a9");
    expect(show("a\tb\r\n一度").kind).toBe("text");
  });
});

test("cut limits both lines and characters", () => {
  expect(cut("a\nb\nc", 2)).toBe("a\nb");
  expect(cut("abcdef", 2, 4)).toBe("abcd");
});

test("figures are short, and a small one is never shown as zero", () => {
  expect([null, 0, 0.001, 0.256, 209.54, 1_234_567].map(compact)).toEqual([
    "–",
    "0",
    "<0.01",
    "0.26",
    "210",
    "1.23M",
  ]);
});

test("times read both ways from now, and survive any timestamp", () => {
  expect([1000, -30_000, 120_000].map((at) => ago(at, 0))).toEqual(["just now", "30 s ago", "in 2 min"]);
  expect(instant(9e18)).toBe("9000000000000000000");
});
