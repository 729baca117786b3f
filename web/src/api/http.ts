import { inPlainWords } from "../lib/words";
import { identityHeaders } from "./credentials";
import type { Problem } from "./types";

const READ_TIMEOUT_MS = 15_000;
const WRITE_TIMEOUT_MS = 60_000;
const RETRY_PAUSES_MS = [300, 1500];

export class ApiError extends Error {
  readonly code: string;
  readonly field?: string;

  /** `status` is 0 when no answer came. */
  constructor(
    readonly status: number,
    problem: Pick<Problem, "code" | "detail" | "field">,
  ) {
    super(inPlainWords(problem.detail));
    this.code = problem.code;
    this.field = problem.field ?? undefined;
  }
}

export const asApiError = (error: unknown): ApiError =>
  error instanceof ApiError ? error : new ApiError(0, { code: "console", detail: String(error) });

const unreachable = () => new ApiError(0, { code: "unreachable", detail: "The host did not answer." });

function parseReply<T>(status: number, text: string): T {
  let body: unknown;
  try {
    body = JSON.parse(text);
  } catch {
    // Some replies have no body, and a proxy's error page is not JSON.
  }
  if (status < 300 && (body || text === "")) return body as T;
  const problem = body as Problem | undefined;
  throw new ApiError(
    status,
    problem?.code ? problem : { code: "unexpected", detail: `Unexpected reply: HTTP ${status}.` },
  );
}

export interface Call {
  method?: string;
  body?: unknown;
  headers?: Record<string, string>;
  timeoutMs?: number;
}

/** `path` is relative, so the console also works behind a proxy that serves it under a prefix. */
export async function request<T>(
  path: string,
  { method = "GET", body, headers, timeoutMs }: Call = {},
): Promise<T> {
  let reply: [status: number, text: string];
  try {
    const response = await fetch(path, {
      method,
      headers: {
        ...identityHeaders(),
        ...(body !== undefined && { "Content-Type": "application/json" }),
        ...headers,
      },
      body: JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.timeout(timeoutMs ?? (method === "GET" ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS)),
    });
    reply = [response.status, await response.text()];
  } catch {
    throw unreachable();
  }
  return parseReply(...reply);
}

// `crypto.randomUUID` is missing on plain HTTP away from loopback.
const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Sends a change. When its fate is unknown it is sent again under the same key, so it is applied once. */
export async function write<T>(method: string, path: string, call: Call = {}): Promise<T> {
  const headers = { ...call.headers, "Idempotency-Key": randomKey() };
  for (let attempt = 0; ; attempt++) {
    try {
      return await request<T>(path, { ...call, method, headers });
    } catch (thrown) {
      const { status, code, message } = asApiError(thrown);
      if (![0, 502, 503, 504].includes(status)) throw thrown;
      const pause = RETRY_PAUSES_MS[attempt];
      if (pause === undefined) {
        throw new ApiError(status, {
          code,
          detail: `The change may or may not have been applied. ${message}`,
        });
      }
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }
}

/** Posts a file. `fetch` cannot report the progress of an upload. */
export async function postFile<T>(path: string, file: Blob, onProgress: (share: number) => void) {
  const xhr = new XMLHttpRequest();
  await new Promise((resolve, reject) => {
    xhr.open("POST", path);
    for (const [name, value] of Object.entries(identityHeaders())) xhr.setRequestHeader(name, value);
    xhr.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    xhr.onload = resolve;
    xhr.onerror = () => reject(unreachable());
    xhr.send(file);
  });
  return { created: xhr.status === 201, reply: parseReply<T>(xhr.status, xhr.responseText) };
}
