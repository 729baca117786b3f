/** Deeper levels are not indented further, or a value of nothing but brackets would grow quadratically. */
const MAX_INDENT = 24;

export type TokenKind = "name" | "string" | "literal" | "plain";
export interface Token {
  kind: TokenKind;
  text: string;
}

function endOfString(text: string, quote: number): number {
  let at = quote + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return at + 1;
}

/** Splits JSON, or a cut-off start of it, into pieces that join up to the same text. */
export function tokenize(text: string): Token[] {
  const piece = /([^\s"{}[\],:]+)|\s+|[^"]/y;
  const tokens: Token[] = [];
  for (let at = 0; at < text.length; ) {
    piece.lastIndex = at;
    const match = piece.exec(text);
    const end = match ? piece.lastIndex : endOfString(text, at);
    const quoted = text[end] === ":" ? "name" : "string";
    const bare = match?.[1] ? "literal" : "plain";
    tokens.push({ kind: match ? bare : quoted, text: text.slice(at, end) });
    at = end;
  }
  return tokens;
}

/** Indents JSON, keeping each number, escape and repeated name as written. `null` if it is not JSON. */
export function prettyJson(text: string): string | null {
  try {
    JSON.parse(text);
  } catch {
    return null;
  }
  const pieces = tokenize(text)
    .map((token) => token.text)
    .filter((piece) => piece.trim() !== "");
  const opens = (piece?: string) => piece === "{" || piece === "[";
  const closes = (piece?: string) => piece === "}" || piece === "]";
  let depth = 0;
  const newline = (step: number) => {
    depth += step;
    return `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  };
  return pieces
    .map((piece, index) => {
      if (opens(piece) && !closes(pieces[index + 1])) return piece + newline(1);
      if (closes(piece) && !opens(pieces[index - 1])) return newline(-1) + piece;
      if (piece === ",") return piece + newline(0);
      return piece === ":" ? ": " : piece;
    })
    .join("");
}
