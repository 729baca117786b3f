import type { Bytes } from "../api/types";
import { prettyJson } from "./json";

export interface Shown {
  kind: "null" | "empty" | "json" | "text" | "hex";
  text: string;
}

/** Avro and Protobuf are often valid UTF-8 by chance. Their control characters give them away. */
const CONTROL = /[^\P{Cc}\t\n\r]/u;
const HEX_ROW = 16;
const LINE_CHARS = 240;

const isText = (bytes: Bytes): bytes is string => typeof bytes === "string" && !CONTROL.test(bytes);

function decode(bytes: NonNullable<Bytes>): Uint8Array {
  if (typeof bytes === "string") return new TextEncoder().encode(bytes);
  return Uint8Array.from(atob(bytes.base64), (char) => char.charCodeAt(0));
}

const hex = (bytes: Uint8Array) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(" ");

function hexDump(bytes: Uint8Array): string {
  const rows: string[] = [];
  for (let at = 0; at < bytes.length; at += HEX_ROW) {
    const row = bytes.subarray(at, at + HEX_ROW);
    const printable = String.fromCharCode(...row).replace(/[^ -~]/g, "·");
    rows.push(`${at.toString(16).padStart(6, "0")}  ${hex(row).padEnd(HEX_ROW * 3)} ${printable}`);
  }
  return rows.join("\n");
}

export const byteLength = (bytes: Bytes): number => (bytes === null ? 0 : decode(bytes).length);

export function show(bytes: Bytes): Shown {
  if (bytes === null) return { kind: "null", text: "null" };
  if (bytes === "") return { kind: "empty", text: "empty" };
  if (!isText(bytes)) return { kind: "hex", text: hexDump(decode(bytes)) };
  const json = prettyJson(bytes);
  return json === null ? { kind: "text", text: bytes } : { kind: "json", text: json };
}

/** The start of a value, for a row of a list. */
export function oneLine(bytes: Bytes = null): string {
  if (bytes === null) return "null";
  const line = isText(bytes) ? bytes : hex(decode(bytes).subarray(0, LINE_CHARS));
  return line.length > LINE_CHARS ? `${line.slice(0, LINE_CHARS)}…` : line;
}

/** As much of `text` as is shown before the reader asks for the rest. */
export function cut(text: string, lines = 24, chars = 1200): string {
  return text.slice(0, chars).split("\n").slice(0, lines).join("\n");
}
